// How long a Hopper schedule takes.
#include "HopperStores.h"
#include "conv/Schedule/Rates.h"

#include <bit>
#include <cmath>

namespace conv {

using HopperRates = decltype(Rates::hopper);

/// What an access takes more where its stride is an argument.
constexpr double kIssuesPerAddress = 3;

namespace {
/// What the gathers of one step take.
struct GatherClocks {
  /// Of the team that does it, of the first-level cache, and of the second.
  double team = 0, cache = 0, streaming = 0;
};
} // namespace

static GatherClocks gatherClocks(const HopperSchedule &schedule, const HopperRates &rates) {
  constexpr double kWarps = 4;
  GatherClocks clocks;
  for (const HopperOperand &operand : schedule.operands) {
    if (!operand.gather || operand.isKept)
      continue;
    const Gather &gather = *operand.gather;
    double elements = 1.0 * operand.loadedLines() * operand.lineLength;
    double bytes = elements * operand.elementBytes();
    double parts = operand.hasRemainders ? 2 : 1;
    double issues = operand.copies * (gather.loads * rates.gatherIssuesPerLoad +
                                      parts * gather.stores * rates.gatherIssuesPerStore) +
                    gather.places * rates.gatherIssuesPerPlace;
    if (gather.hasOpenStride)
      issues += operand.copies * gather.loads * kIssuesPerAddress;
    if (gather.transposes || operand.type == ElementType::F32)
      issues += bytes / 4 / kWarpgroupSize * (parts + (gather.transposes ? 1 : 0));
    clocks.team += issues * rates.gatherClocksPerIssue;
    clocks.cache += kWarps * operand.copies * gather.loads * rates.gatherClocksPerLoad +
                    bytes / 128 * rates.gatherClocksPerLine;
    clocks.streaming += operand.copies * gather.requests * rates.clocksPerRequest *
                        (gather.rereads ? rates.rereadShare : 1);
  }
  if (schedule.gathers())
    clocks.team += rates.gatherLatency + clocks.streaming;
  return clocks;
}

/// The clocks of one step on the tensor cores. Narrow tiles wait for shared memory instead, which
/// they share with TMA's writes.
static double multiplyClocks(const HopperSchedule &schedule, bool isLone,
                             const HopperRates &rates) {
  double columns = schedule.columns.size, written = 0;
  double instructions = static_cast<double>(schedule.rows.size) / kWgmmaRows * schedule.taps() *
                        schedule.reduction.size / schedule.wgmmaDepth;
  for (const HopperOperand &operand : schedule.operands)
    written += operand.isKept ? 0
                              : operand.loadedLines() * operand.lineBytes() /
                                    (operand.hasRemainders ? 64.0 : 128.0);
  if (schedule.triples())
    columns *= 3;
  double reading = instructions * rates.clocksPerSharedRead * (16 + columns / 4) +
                   written * rates.clocksPerSharedWrite + gatherClocks(schedule, rates).cache;
  double clocks = std::max(instructions * columns / 2 * rates.multiplySlowdown, reading);
  if (std::ranges::any_of(schedule.operands, [](const auto &it) { return it.lineBytes() < 128; }))
    clocks *= rates.shortLineSlowdown;
  if (schedule.slide && schedule.slide->isAlongSide)
    clocks *= rates.sideSlideSlowdown;
  if (schedule.triples())
    clocks *= rates.tripleSlowdown;
  else if (schedule.holdsRows())
    clocks = std::max(clocks * rates.heldRowsSlowdown, instructions * rates.clocksPerHeldRows /
                                                           schedule.consumers / schedule.resident);
  if (isLone)
    clocks = std::max(clocks * rates.loneSlowdown, instructions * rates.loneClocksPerWgmma);
  if (schedule.chain > 0) {
    // While one warpgroup adds a chain to its sums, only the others multiply.
    double chains = static_cast<double>(schedule.rows.size) / kWgmmaRows *
                    ceilDiv(schedule.instructionsPerSlab(), schedule.chain);
    double serial = clocks + chains * (rates.clocksPerChain + schedule.columns.size);
    if (schedule.triples())
      serial += chains * rates.clocksPerTripledChain + instructions * rates.clocksPerSplitRows;
    clocks = overlapped({clocks, serial / (isLone ? 1 : schedule.consumers * schedule.resident)},
                        rates.stepNorm);
  }
  return clocks + rates.clocksPerStep;
}

/// The share of the elements that `view` reaches which are padding.
static double paddingShare(const Nest &nest, const View &view) {
  double inside = 1;
  for (const Dimension &dim : view.dims) {
    auto [low, high] = nest.rangeOf(dim.index).typical();
    double count = std::min(high, dim.extent.typical() - 1) - std::max<int64_t>(low, 0) + 1.0;
    inside *= std::max(count, 0.0) / (1.0 * high - low + 1);
  }
  return 1 - inside;
}

/// TMA takes longer over a line that is misaligned, and over one that it fills with zeros.
static double clocksPerLine(const HopperSchedule &schedule, const Nest &nest, size_t input,
                            double tasksPerUnit, const HopperRates &rates) {
  const HopperOperand &operand = schedule.operands.at(input);
  const TensorMap &map = operand.load.map;
  auto unlessAlignedTo = [&](int64_t bytes, double slowdown) {
    return std::ranges::any_of(map.strides, [&](const Size &it) { return it.typical() % bytes; })
               ? slowdown
               : 1;
  };
  double streaming = operand.lineBytes() / rates.loadedBytesPerClock *
                     unlessAlignedTo(operand.lineBytes(), rates.offLineLoadSlowdown);
  double least = (map.lowerCorner.empty() ? rates.tiledClocks : rates.im2colClocks) *
                 (operand.lineBytes() <= kSectorBytes ? rates.sectorLineShare : 1);
  // Only the last tile overhangs, but in a single wave all wait for it.
  const TiledWalk &side = schedule.sideOf(input);
  double overhang = (side.tiles() - 1.0 * side.length() / side.size) /
                    std::min<double>(side.tiles().typical(), tasksPerUnit);
  return unlessAlignedTo(kSectorBytes, rates.offSectorLoadSlowdown) *
         (operand.liesAlongSide ? rates.sideLoadSlowdown : 1) *
         (std::max(streaming, least) + rates.overhangClocks * overhang +
          rates.paddingClocks * paddingShare(nest, nest.inputs[input]));
}

static double loadClocks(const HopperSchedule &schedule, const Nest &nest, double tasksPerUnit,
                         const HopperRates &rates) {
  double streaming = gatherClocks(schedule, rates).streaming, issuing = 0;
  for (size_t input : {0, 1})
    if (const HopperOperand &operand = schedule.operands.at(input);
        !operand.isKept && !operand.gather) {
      double lines = operand.loadedLines() * (operand.isMulticast ? rates.multicastShare : 1);
      streaming += lines * clocksPerLine(schedule, nest, input, tasksPerUnit, rates);
      issuing += rates.clocksPerBox * lines / operand.boxLines;
    }
  return std::max(streaming, issuing);
}

/// A run that starts inside a sector touches one sector more, so short runs cost more than the
/// longest do. Transposed columns are stored in runs of powers of two. A lone tile's runs all
/// adjoin.
static double shortRunSlowdown(const HopperSchedule &schedule) {
  if (!schedule.transposesOutput || schedule.columns.tiles() == 1)
    return 1;
  int64_t columns = schedule.columns.size;
  int64_t runs =
      columns / kTransposedColumns + std::popcount<uint64_t>(columns % kTransposedColumns);
  auto bytesPerColumn = [](double run) { return 2 + kSectorBytes / run; };
  return bytesPerColumn(1.0 * columns / runs) / bytesPerColumn(kTransposedColumns);
}

/// Single 16-bit elements take two instructions for a line, and each has two partial sectors.
static double offSectorSlowdown(const Nest &nest, const HopperSchedule &schedule,
                                const HopperRates &rates) {
  bool isOdd =
      bytesOf(nest.output.type) == 2 && runWidth(nest, nest.output, schedule.columns, 2) == 1;
  return rates.offSectorStoreSlowdown * shortRunSlowdown(schedule) *
         (isOdd ? rates.oddStoreSlowdown : 1);
}

/// The share of the tiles that lie within one run of the output, and are realigned.
static double realignedShare(const Nest &nest, const HopperSchedule &schedule) {
  return schedule.realigns
             ? 1 - 1.0 * schedule.columns.size / nest[schedule.columns.inner()].extent.typical()
             : 0;
}

/// Whether a warp's store of a line's worth of a tile's row may fall into two lines.
static bool straddlesLines(const HopperSchedule &schedule, int64_t elementBytes) {
  int64_t bytes = schedule.columns.size * elementBytes;
  return schedule.columns.tiles().typical() > 1 && bytes > kTransposedBytes &&
         bytes % kTransposedBytes != 0;
}

static double storeClocks(const HopperSchedule &schedule, const Nest &nest,
                          const HopperRates &rates) {
  int64_t bytes = bytesOf(nest.output.type);
  double perSum = bytes / rates.storedBytesPerClock;
  if (schedule.storesAlongRows)
    perSum *= rates.alongRowsSlowdown;
  // Phases that share a sector write it in tasks that are far apart.
  std::optional<AxisId> nearest = contiguousAxis(nest, nest.output);
  double perPartial =
      nearest && nest[*nearest].role == Role::Phase ? rates.clocksPerSharedSector
      : hasIdlePhases(nest) && schedule.columns.counts.back().typical() * bytes < kSectorBytes
          ? rates.clocksPerWovenSector
          : rates.clocksPerPartialSector;
  bool storesLines = schedule.transposesOutput &&
                     (schedule.columns.axes.size() == 1 ||
                      schedule.columns.counts.back().typical() * bytes >= kSectorBytes);
  if (!storesLines)
    perSum += perPartial * partialSectorsPerSum(nest, schedule);
  else if (startsOffSector(nest, schedule))
    perSum = std::lerp(perSum * offSectorSlowdown(nest, schedule, rates),
                       perSum * rates.realignedSlowdown +
                           2 * rates.clocksPerSharedSector / schedule.columns.size,
                       realignedShare(nest, schedule));
  else if (straddlesLines(schedule, bytes))
    perSum *= rates.offLineStoreSlowdown;
  if (bytes <= 2 && !schedule.transposesOutput && !schedule.storesAlongRows)
    perSum = std::max(perSum,
                      rates.clocksPerDirectSum / runWidth(nest, nest.output, schedule.columns, 2));
  if (!schedule.transposesOutput && !nest.output.strideOf(schedule.columns.inner()).isConstant())
    perSum +=
        kIssuesPerAddress * rates.gatherClocksPerIssue / (kWarpgroupSize * schedule.consumers);
  // Loads into registers are bound by their latency, so more warpgroups take less time.
  for (const View &operand : nest.epilogueOperands)
    if (operand.strideOf(schedule.rows.inner()) != 0 &&
        operand.strideOf(schedule.columns.inner()) != 0)
      perSum += rates.clocksPerOperandByte * bytesOf(operand.type) /
                std::min<int64_t>(schedule.consumers * schedule.resident, 2);
  return rates.clocksPerTile + schedule.rows.size * schedule.columns.size * perSum;
}

/// What an epilogue takes more than with four warpgroups, which hide its latency as well as the
/// other emitters' warps do.
static double epilogueClocks(const HopperSchedule &schedule, const Nest &nest, double warpgroups,
                             const HopperRates &rates) {
  return rates.clocksPerSlowOperation * nest.slowOperations * schedule.rows.size *
         schedule.columns.size * std::max(1 / warpgroups - 1 / 4.0, 0.0);
}

Clocks HopperSchedule::clocks(const Nest &nest, const Target &target) const {
  constexpr double kWavesToStagger = 16;
  const HopperRates &rates = ratesOf(target).hopper;
  double waves = 1.0 * jobs(nest) / target.computeUnits, perUnit = std::ceil(waves);
  double together = std::min<double>(perUnit, resident);
  bool isLone = consumers * together == 1;
  double multiply = multiplyClocks(*this, isLone, rates);
  double load = loadClocks(*this, nest, perUnit, rates) *
                std::lerp(rates.quietLoadShare, 1, std::min(waves, 1.0));
  double store = storeClocks(*this, nest, rates) * (together > 1 ? rates.pairedStoreShare
                                                    : isLone     ? rates.loneStoreSlowdown
                                                                 : 1);
  store *= std::lerp(1, rates.staggeredStoreShare, std::min(waves / kWavesToStagger, 1.0));
  // In a single wave, every emitter has few warps.
  if (perUnit > 1)
    store += epilogueClocks(*this, nest, consumers * together, rates);
  if (clusterParts > 1)
    store = store / std::min(clusterParts, rows.size / 16) + rates.clocksPerClusterSum +
            rows.size * columns.size * bytesOf(nest.sumType()) / rates.clusterBytesPerClock;
  double ring = (rates.ringClocks + rates.ringLoadShare * load) / ((stages - 1) * together);
  double team = gatherClocks(*this, rates).team;
  double step = overlapped({multiply, load, usesTma() ? ring : 0, team / (producers * together),
                            cachefulsPerStep() * rates.clocksPerCacheful},
                           rates.stepNorm);
  if (receivers() > 1)
    step *= rates.multicastSlowdown;
  double task = stepsPerTask(nest) / clusterParts * step + store;
  double longestTask = ceilDiv(stepsOfLongestTask(nest), clusterParts) * step + store;
  double lastWave = std::lerp(1, rates.thinWaveShare, perUnit - waves);
  double ramp = rates.loadLatency + rates.firstLoadShare * load +
                rates.lastMultiplyShare * multiply + rates.lastStoreShare * store +
                team * (1 - 1.0 / producers) + (clusterBlocks() > 1 ? rates.clusterLatency : 0);
  double busy = (perUnit - 1 + lastWave) * task + rates.unevenShare * (longestTask - task);
  return {.busy = std::max(busy, longestTask),
          .ramp = ramp * (resident > 1 ? rates.pairedRampShare : 1)};
}

} // namespace conv
