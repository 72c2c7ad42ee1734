#include "conv/Schedule/Simt.h"

#include "conv/Problem/Error.h"
#include "conv/Schedule/Rates.h"

#include <cmath>

namespace conv {

static RatedInstruction instructionOf(Engine engine, ElementType type, const Target &target) {
  if (engine == Engine::Fma)
    return {isInteger(type) ? "fma.i32" : "fma.f32", target.fmaPerClock};
  const RatedInstruction *rated = target.matrixInstructionFor(type);
  if (!rated)
    refuse(target.name, " has no matrix instruction for ", nameOf(type));
  return *rated;
}

/// The global loads that a thread has in flight for `input`.
static double loadsPerThread(const SimtSchedule &schedule, size_t input) {
  return ceilDiv(schedule.sideOf(input).size * schedule.reduction.size,
                 schedule.operands.at(input).width * schedule.threads());
}

static int64_t residentBlocks(const SimtSchedule &schedule, const ChipFamily &family) {
  constexpr int64_t kRegistersBesideSums = 48;
  double loads = loadsPerThread(schedule, 0) + loadsPerThread(schedule, 1);
  int64_t needed = schedule.rows.size * schedule.columns.size / schedule.threads() +
                   kRegistersBesideSums + static_cast<int64_t>(std::max(16.0, 2 * loads));
  return std::clamp<int64_t>(family.registers / (needed * schedule.threads()), 1, 4);
}

SimtSchedule::SimtSchedule(const Nest &nest, const Tile &tile, const Target &target)
    : SimtSchedule(nest, tile, target, instructionOf(tile.engine, nest.inputs[0].type, target)) {}

SimtSchedule::SimtSchedule(const Nest &nest, const Tile &tile, const Target &target,
                           RatedInstruction rated)
    : fragment(matrixInstructionNamed(rated.name)), productsPerClock(rated.perClock) {
  rows = {Walk::through(nest, nest.axesOf(Role::Row), nest.inputs[0]), tile.rows};
  columns = {Walk::through(nest, nest.axesOf(Role::Column), nest.output), tile.columns};
  reduction = {reductionWalk(nest), tile.depth};

  // Halve the warp's tile along its longer side, until a lane has 64 sums and there are 4 warps.
  while (warpRows * warpColumns < 4 || tile.rows * tile.columns > 64 * threads()) {
    int64_t height = tile.rows / warpRows, width = tile.columns / warpColumns;
    if (height > fragment.sides[0] && (height >= width || width == fragment.sides[1]))
      warpRows *= 2;
    else if (width > fragment.sides[1])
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
                             std::min(kFullAlignment / bytesOf(sharedType()), perThread));
    Feed feed = fragment.instruction->feed;
    // ldmatrix transposes 16-bit elements only.
    operand.liesAlongSide =
        feed == Feed::SideVectors ||
        (feed == Feed::Matrices && operand.readsAlongSide && bytesOf(sharedType()) == 2);
    // A copy moves 4, 8 or 16 bytes as they are. An H100 ran int8 slower that way.
    operand.isCopied = target.family->copiesAsynchronously && feed == Feed::Matrices &&
                       isHalf(sharedType()) && operand.readsAlongSide == operand.liesAlongSide &&
                       operand.width * bytesOf(sharedType()) >= 4;
    // The extra 16 bytes spread a column of the tile over the banks.
    operand.pitch = (operand.liesAlongSide ? side.size : tile.depth) * bytesOf(sharedType()) + 16;
    operand.offset = stageBytes;
    stageBytes += operand.pitch * (operand.liesAlongSide ? tile.depth : side.size);
  }
  resident = residentBlocks(*this, *target.family);
  // An input that passes through registers arrives within its step, however many stages there are.
  constexpr int64_t kAmpleStages = 3, kReservedPerBlock = 1024;
  if (operands[0].isCopied && operands[1].isCopied && reduction.tiles().typical() >= kAmpleStages &&
      (kAmpleStages * stageBytes + kReservedPerBlock) * resident <= target.family->sharedBytes)
    stages = kAmpleStages;
}

double SimtSchedule::clocks(const Nest &nest, const Target &target) const {
  const auto &rates = ratesOf(target).simt;
  double products = static_cast<double>(rows.size) * columns.size * reduction.size;
  double issues =
      threads() * (rates.issuesPerStep +
                   rates.issuesPerLoad * (loadsPerThread(*this, 0) + loadsPerThread(*this, 1)));
  double sharedBytes = (rows.size * (warpColumns + 1) + columns.size * (warpRows + 1)) *
                       reduction.size * bytesOf(sharedType());
  double multiplying = products / productsPerClock;
  double feeding = issues / rates.issuesPerClock + sharedBytes / rates.sharedBytesPerClock;
  // Plain multiply-adds take the issues that the rest needs, and matrix instructions run beside it.
  double step = fragment.instruction->engine == Engine::Fma
                    ? multiplying * rates.fmaSlowdown + feeding
                    : overlapped({multiplying * rates.matrixSlowdown, feeding}, rates.matrixNorm);

  double stores =
      ceilDiv(rows.size * columns.size, runWidth(nest, nest.output, columns, fragment.run));
  double steps = stepsPerTask(nest), perUnit = ceilDiv(tasks(nest).typical(), target.computeUnits);
  double longest = stepsOfLongestTask(nest);
  double busy =
      std::max(perUnit * steps, longest) * step +
      perUnit * (rates.clocksPerTask + stores * rates.issuesPerStore / rates.issuesPerClock);
  double waiting = std::max(std::ceil(perUnit / resident) * (steps + 2), longest + 2) *
                   (rates.loadLatency / (stages - 1) + rates.serialShare * step);
  return std::hypot(busy, waiting);
}

static std::vector<Tile> tilesOf(const MatrixInstruction &instruction, const Target &target) {
  // Two stages of 64-byte lines, and their padding.
  constexpr int64_t kLineBytes = 64, kBytesPerPosition = 2 * (kLineBytes + 16);
  int64_t narrowest = Fragment(instruction).sides[1];
  std::vector<Tile> tiles;
  for (int64_t rows : {16, 32, 64, 128})
    for (int64_t columns : {16, 32, 64, 128})
      if (columns >= narrowest && rows * columns >= 1024 &&
          (rows + columns) * kBytesPerPosition <= target.family->sharedBytes)
        tiles.push_back(
            {instruction.engine, rows, columns, kLineBytes / bytesOf(instruction.type)});
  return tiles;
}

std::vector<Tile> fmaTiles(ElementType type, const Target &target) {
  return tilesOf(matrixInstructionNamed(instructionOf(Engine::Fma, type, target).name), target);
}

std::vector<Tile> simtTiles(ElementType type, const Target &target, Math math) {
  if (const RatedInstruction *rated = target.matrixInstructionFor(type))
    if (const MatrixInstruction &instruction = matrixInstructionNamed(rated->name);
        !instruction.rounds || math.isRelaxed)
      return tilesOf(instruction, target);
  return fmaTiles(type, target);
}

} // namespace conv
