#include "conv/Schedule/Simt.h"

#include "conv/Schedule/Rates.h"

#include <cmath>

namespace conv {

static Fragment fragmentOf(Engine engine, ElementType type) {
  // 4 by 8 lanes with 4 by 4 sums each: every shared load is 16 bytes, and free of conflicts.
  if (engine == Engine::Fma)
    return {.rows = 16, .columns = 32, .depth = 1, .laneRows = 4, .laneRuns = 1, .run = 4};
  // A lane reads 16 bytes of each operand, for two or four MFMA instructions.
  if (engine == Engine::Mfma)
    return {.rows = 16,
            .columns = 16,
            .depth = 64 / bytesOf(type),
            .laneRows = 1,
            .laneRuns = 1,
            .run = 4,
            .lanes = 64};
  // Two m16n8 instructions, whose second operands one ldmatrix fetches. Each is 32 bytes deep.
  return {.rows = 16,
          .columns = 16,
          .depth = 32 / bytesOf(type),
          .laneRows = 2,
          .laneRuns = 2,
          .run = 2};
}

SimtSchedule::SimtSchedule(const Nest &nest, const Tile &tile)
    : engine(tile.engine), fragment(fragmentOf(engine, nest.inputs[0].type)),
      sharedType(engine == Engine::Fma ? nest.sumType() : nest.inputs[0].type) {
  rows = {Walk::through(nest, nest.axesOf(Role::Row), nest.inputs[0]), tile.rows};
  columns = {Walk::through(nest, nest.axesOf(Role::Column), nest.output), tile.columns};
  reduction = {reductionWalk(nest), tile.depth};

  // Halve the warp's tile along its longer side, until a lane has 64 sums and there are 4 warps.
  while (warpRows * warpColumns < 4 || tile.rows * tile.columns > 64 * threads()) {
    int64_t height = tile.rows / warpRows, width = tile.columns / warpColumns;
    if (height > fragment.rows && (height >= width || width == fragment.columns))
      warpRows *= 2;
    else if (width > fragment.columns)
      warpColumns *= 2;
    else
      break;
  }

  for (size_t input : {0, 1}) {
    const View &view = nest.inputs[input];
    const TiledWalk &side = sideOf(input);
    SimtOperand &operand = operands.at(input);
    operand.readsAlongSide = isContiguousAlongSide(nest, input);
    int64_t perThread = std::max<int64_t>(side.size * tile.depth / threads(), 1);
    operand.width = runWidth(nest, view, operand.readsAlongSide ? side : reduction,
                             std::min(kFullAlignment / bytesOf(sharedType), perThread));
    // ldmatrix transposes 16-bit elements only.
    operand.liesAlongSide =
        engine == Engine::Fma ||
        (engine == Engine::Mma && operand.readsAlongSide && bytesOf(sharedType) == 2);
    // The extra 16 bytes spread a column of the tile over the banks.
    operand.pitch = (operand.liesAlongSide ? side.size : tile.depth) * bytesOf(sharedType) + 16;
    operand.offset = stageBytes;
    stageBytes += operand.pitch * (operand.liesAlongSide ? tile.depth : side.size);
  }
}

/// The global loads that a thread has in flight for `input`.
static double loadsPerThread(const SimtSchedule &schedule, size_t input) {
  return ceilDiv(schedule.sideOf(input).size * schedule.reduction.size,
                 schedule.operands.at(input).width * schedule.threads());
}

int64_t SimtSchedule::resident() const {
  constexpr int64_t kRegisters = 65536, kRegistersBesideSums = 48;
  double loads = loadsPerThread(*this, 0) + loadsPerThread(*this, 1);
  int64_t needed = rows.size * columns.size / threads() + kRegistersBesideSums +
                   static_cast<int64_t>(std::max(16.0, 2 * loads));
  return std::clamp<int64_t>(kRegisters / (needed * threads()), 1, 4);
}

double SimtSchedule::clocks(const Nest &nest, const Target &target) const {
  const auto &rates = ratesOf(target).simt;
  double products = static_cast<double>(rows.size) * columns.size * reduction.size;
  double issues =
      threads() * (rates.issuesPerStep +
                   rates.issuesPerLoad * (loadsPerThread(*this, 0) + loadsPerThread(*this, 1)));
  double sharedBytes = (rows.size * (warpColumns + 1) + columns.size * (warpRows + 1)) *
                       reduction.size * bytesOf(sharedType);
  double rate = engine == Engine::Fma
                    ? target.fmaPerClock / rates.fmaSlowdown
                    : 1.0 * target.matrixFmaPerClock / bytesOf(sharedType) / rates.matrixSlowdown;
  double step =
      products / rate + issues / rates.issuesPerClock + sharedBytes / rates.sharedBytesPerClock;

  double stores =
      ceilDiv(rows.size * columns.size, runWidth(nest, nest.output, columns, fragment.run));
  double steps = stepsPerTask(nest), perUnit = ceilDiv(tasks(nest), target.computeUnits);
  double longest = stepsOfLongestTask(nest);
  double busy =
      std::max(perUnit * steps, longest) * step +
      perUnit * (rates.clocksPerTask + stores * rates.issuesPerStore / rates.issuesPerClock);
  double waiting = std::max(std::ceil(perUnit / resident()) * (steps + 2), longest + 2) *
                   (rates.loadLatency + rates.serialShare * step);
  return std::hypot(busy, waiting);
}

std::vector<Tile> simtTiles(ElementType type, const Target &target, Math math) {
  // NVIDIA's matrix instructions round f32 to TF32, and AMD's do not.
  bool isExact = type != ElementType::F32 || target.isAmd();
  bool hasMma = target.matrixFmaPerClock > 0 && (isExact || math.isRelaxed);
  Engine engine = !hasMma ? Engine::Fma : target.isAmd() ? Engine::Mfma : Engine::Mma;
  // Two stages of 64-byte lines fit the 48 KiB of shared memory that every GPU has.
  int64_t depth = hasMma ? 64 / bytesOf(type) : 16;
  std::vector<Tile> tiles;
  for (int64_t rows : {16, 32, 64, 128})
    for (int64_t columns : {16, 32, 64, 128})
      if (columns >= fragmentOf(engine, type).columns && rows * columns >= 1024)
        tiles.push_back({engine, rows, columns, depth});
  return tiles;
}

} // namespace conv
