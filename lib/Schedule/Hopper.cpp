#include "conv/Schedule/Hopper.h"

#include "HopperLoads.h"
#include "HopperStores.h"
#include "conv/Problem/Float8.h"
#include "conv/Schedule/HopperFusion.h"
#include "conv/Schedule/Rates.h"

namespace conv {

constexpr int64_t kSharedPerUnit = 228 << 10, kReservedPerBlock = 1024;

bool hasIdlePhases(const Nest &nest) {
  return std::ranges::any_of(nest.axes, [&](const Axis &axis) {
    return axis.limit && nest.rangeOf(*axis.limit).low.typical() < 1;
  });
}

int64_t HopperSchedule::barrierOffset() const {
  bool isBuffered = transposesOutput || storesAlongRows;
  return transposeOffset() + (isBuffered ? consumers * 4 * 16 * transposePitch : 0);
}

double HopperSchedule::cachefulsPerStep() const {
  constexpr int64_t kBothKiB = 256, kLineBytes = 128;
  constexpr std::array<int64_t, 7> kSharedKiB{16, 32, 64, 100, 132, 164, 196};
  auto share =
      std::ranges::lower_bound(kSharedKiB, ceilDiv(sharedBytes() + kReservedPerBlock, 1024));
  double requests = 0;
  for (const HopperOperand &operand : operands)
    if (operand.gather && !operand.isKept)
      requests += operand.copies * operand.gather->requests;
  return requests * kLineBytes /
         ((kBothKiB << 10) - (share == kSharedKiB.end() ? kSharedPerUnit : *share << 10));
}

int64_t HopperSchedule::registersAtLaunch() const {
  return std::min<int64_t>(65536 / (threads() * resident) / 8 * 8, 248);
}

/// What a thread of a producer holds at once. A kept input is gathered before the other.
static int64_t producerNeeds(const HopperSchedule &schedule) {
  constexpr int64_t kRegistersForAddresses = 40;
  int64_t streamed = 0, kept = 0;
  for (const HopperOperand &operand : schedule.operands)
    if (operand.gather)
      (operand.isKept ? kept : streamed) += operand.copies * operand.gather->registers;
  return roundUp(std::max(streamed, kept) + kRegistersForAddresses, 8);
}

/// Shares the registers between the roles, and says whether they are enough. Further producers may
/// not take any that the consumers have a use for.
static bool shareRegisters(const Nest &nest, HopperSchedule &schedule) {
  constexpr int64_t kBesideSums = 36, kPerEpilogueOperand = 16, kMost = 248;
  // The assembler wants each single wgmma to fit the registers that the kernel starts with.
  constexpr int64_t kBesideOneWgmma = 26;
  int64_t atLaunch = schedule.registersAtLaunch(), producing = producerNeeds(schedule);
  int64_t least = schedule.registersForSums() + kBesideSums;
  int64_t wanted = least + kPerEpilogueOperand * std::ssize(nest.epilogueOperands) +
                   (nest.tail ? registersOf(*nest.tail) : 0) +
                   (nest.prologue && !schedule.gathers() ? kRewritingRegisters : 0);
  auto shareOf = [&](int64_t warpgroups, int64_t taken) {
    int64_t all = atLaunch * (schedule.consumers + schedule.producers);
    return std::min((all - taken) / warpgroups / 8 * 8, kMost);
  };
  schedule.producerRegisters = producing;
  schedule.consumerRegisters = shareOf(schedule.consumers, schedule.producers * producing);
  if (schedule.gathers()) {
    schedule.consumerRegisters = std::min(schedule.consumerRegisters, roundUp(wanted + 4, 8));
    schedule.producerRegisters =
        shareOf(schedule.producers, schedule.consumers * schedule.consumerRegisters);
  }
  schedule.movesRegisters =
      std::min(wanted, schedule.consumerRegisters) > atLaunch ||
      (schedule.gathers() && producing + 16 > atLaunch && schedule.producerRegisters > atLaunch);
  return (schedule.producers > 1 ? wanted : least) <= schedule.consumerRegisters &&
         producing <= kMost &&
         schedule.columns.size / 2 + (schedule.holdsRows() ? 4 : 0) + kBesideOneWgmma <= atLaunch;
}

/// Takes as many producers as the registers allow, since each waits for its own loads.
static bool allotRegisters(const Nest &nest, HopperSchedule &schedule) {
  constexpr int64_t kMostProducers = 3;
  schedule.producers = schedule.gathers() ? kMostProducers : 1;
  for (; !shareRegisters(nest, schedule); --schedule.producers)
    if (schedule.producers == 1)
      return false;
  return true;
}

/// Whether the gathers would wait for room in the first-level cache, and get more from a ring that
/// is a stage shorter.
static bool isShortOfCache(HopperSchedule schedule) {
  constexpr double kShareThatShows = 0.6;
  const auto &rates = kStartingRates.hopper;
  // The cache has room enough beside this much shared memory.
  constexpr int64_t kHarmlessBytes = (164 << 10) - kReservedPerBlock;
  if (schedule.sharedBytes() <= kHarmlessBytes)
    return false;
  double cachefuls = schedule.cachefulsPerStep();
  double multiplying = 1.0 * schedule.rows.size / kWgmmaRows * schedule.instructionsPerSlab() *
                       schedule.columns.size / 2;
  --schedule.stages;
  double ring = schedule.usesTma() ? rates.ringClocks / (schedule.stages - 1) : 0;
  return schedule.cachefulsPerStep() < cachefuls &&
         cachefuls * rates.clocksPerCacheful > kShareThatShows * std::max(multiplying, ring);
}

/// Gives the ring as many stages as shared memory has room for. Gathers wait in registers and pass
/// through the first-level cache, which is what shared memory leaves, so they take few.
static void allotStages(HopperSchedule &schedule, int64_t most = 8) {
  constexpr int64_t kGatheredStages = 4;
  schedule.stages = schedule.gathers() ? std::min(most, kGatheredStages) : most;
  while (schedule.stages > 0 &&
         schedule.sharedBytes() > kSharedPerUnit / schedule.resident - kReservedPerBlock)
    --schedule.stages;
  schedule.operands[1].offset = schedule.roomFor(schedule.operands[0]);
}

/// A block meets the same tile of the shorter input in each task, if the blocks are a multiple of
/// those tiles. It keeps that tile if few blocks and stages are lost by it.
static void tryKeeping(const Nest &nest, HopperSchedule &schedule) {
  constexpr int64_t kAmpleStages = 4, kLargestTile = 1 << 12;
  size_t input = schedule.shorterInput();
  if (schedule.operands.at(input).isMulticast || schedule.clusterParts > 1)
    return;
  Size period = schedule.sideOf(input).tiles() * nest.volumeOf(Role::Batch);
  if (!period.isConstant() || !schedule.reduction.length().isConstant() ||
      period > schedule.slots || schedule.tasks(nest).typical() < 2 * schedule.slots ||
      nest.volumeOf(Role::Phase) * nest.volumeOf(Role::Split) != 1 ||
      schedule.reduction.length() > kLargestTile)
    return;
  HopperSchedule keeping = schedule;
  keeping.operands.at(input).isKept = true;
  keeping.slots -= keeping.slots % period;
  allotStages(keeping);
  auto waves = [&](const HopperSchedule &it) {
    return ceilDiv(it.tasks(nest).typical(), it.slots);
  };
  if (keeping.stages >= std::min(schedule.stages, kAmpleStages) &&
      waves(keeping) * 25 <= waves(schedule) * 26)
    schedule = keeping;
}

/// Chooses the warpgroups and the stages, and says whether the tile fits.
static bool allotResources(const Nest &nest, HopperSchedule &schedule) {
  constexpr int64_t kFewestStages = 3;
  int64_t slabs = schedule.rows.size / kWgmmaRows;
  schedule.consumers = slabs == 3 ? 3 : std::min<int64_t>(slabs, 2);
  if (!allotRegisters(nest, schedule))
    schedule.consumers = 1;

  chooseStores(nest, schedule);
  allotStages(schedule);
  if (!allotRegisters(nest, schedule) ||
      schedule.stages < (schedule.resident > 1 && !schedule.gathers() ? 2 : kFewestStages))
    return false;
  tryKeeping(nest, schedule);
  if (schedule.gathers() && schedule.stages > kFewestStages && isShortOfCache(schedule))
    allotStages(schedule, schedule.stages - 1);
  return allotRegisters(nest, schedule);
}

/// Neighbouring taps read the same lines. They should follow each other if those lines would else
/// have left the cache: the first-level one for a gather, and the second for TMA.
static int64_t tapsToTakeInTurn(const Nest &nest, const HopperSchedule &schedule) {
  constexpr double kCachedBytes = 16e6;
  const TiledWalk &reduction = schedule.reduction;
  auto isFixed = [&](AxisId axis) { return nest[axis].extent.isConstant() && !nest[axis].limit; };
  if (nest.prologue || !std::ranges::all_of(reduction.axes, isFixed) ||
      !reduction.length().isConstant() || reduction.counts.back() % reduction.size != 0)
    return 1;
  for (size_t input : {0, 1}) {
    const View &view = nest.inputs[input];
    auto isTap = [&](AxisId axis) {
      return std::ranges::any_of(view.dims, [&](const Dimension &dim) {
        return dim.index.uses(axis) &&
               std::ranges::any_of(schedule.sideOf(input).axes,
                                   [&](AxisId pixel) { return dim.index.uses(pixel); });
      });
    };
    if (reduction.axes.size() == 1 || isTap(reduction.inner()) ||
        !std::all_of(reduction.axes.begin(), reduction.axes.end() - 1, isTap))
      continue;
    double inWave = std::min(1.0, 1.0 * schedule.slots / schedule.tasks(nest).typical());
    if (schedule.operands.at(input).gather || footprint(nest, view) * inWave > kCachedBytes)
      return reduction.length().typical() / reduction.counts.back().typical();
  }
  return 1;
}

/// Two blocks share a tile of `input`, and have neighbouring tiles of the other.
static bool pairBlocks(HopperSchedule &schedule, size_t input) {
  schedule.operands.at(input).isMulticast = true;
  schedule.slots -= schedule.slots % 2;
  return schedule.slots > 0 && schedule.sideOf(1 - input).tiles() % 2 == 0;
}

/// A cluster's sums meet in its rings.
static bool sumsFitRing(const Nest &nest, const HopperSchedule &schedule) {
  return !nest.tail && schedule.rows.size * schedule.columns.size * bytesOf(nest.sumType()) <=
                           schedule.transposeOffset();
}

std::optional<HopperSchedule> HopperSchedule::of(const Nest &nest, const Tile &tile,
                                                 const Target &target) {
  HopperSchedule schedule = walksOf(nest, tile);
  schedule.slots = tile.resident * target.computeUnits;
  schedule.resident = tile.resident;
  schedule.clusterParts = tile.clusterParts;
  if (!fitLoads(nest, tile, schedule) || (tile.multicast && !pairBlocks(schedule, *tile.multicast)))
    return std::nullopt;
  schedule.operands[1].hasRemainders = tile.triples;
  // TMA would round f32.
  if (tile.triples)
    schedule.operands[0].load.map.type = ElementType::I32;
  if (int64_t count = schedule.instructionsPerSlab(); isFloat8(nest.inputs[0].type) || tile.triples)
    schedule.chain =
        ceilDiv(count, ceilDiv(count * schedule.wgmmaDepth,
                               tile.triples ? kLongestTripledChain : kLongestFloat8Chain));
  schedule.tapsInTurn = tapsToTakeInTurn(nest, schedule);
  if (!allotResources(nest, schedule) || (tile.clusterParts > 1 && !sumsFitRing(nest, schedule)))
    return std::nullopt;
  return schedule;
}

} // namespace conv
