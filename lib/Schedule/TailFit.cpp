#include "conv/Schedule/TailFit.h"

#include "conv/Problem/Error.h"
#include "conv/Schedule/Estimate.h"

#include <bit>

namespace conv {

/// The registers that a consumer has in use whatever it does.
constexpr int64_t kForAddresses = 38;

HopperTail::HopperTail(const Nest &nest, const HopperSchedule &schedule, const View &plane)
    : width(runWidth(nest, nest.output, schedule.columns, 8)),
      rowsPerUnit(schedule.rows.size / schedule.consumers) {
  int64_t words = sumWordsOf(nest.tail.value());
  if (!schedule.transposesOutput || !isHalf(nest.output.type) || width < 4)
    objection = "the tile does not store 16-bit rows in runs of 8 bytes";
  else if (int64_t most = kTransposeBytesPerWarp / 4 / kTransposedColumns; words > most)
    objection = concat("its sums take ", words, " values for each channel, and ", most, " fit");
  else
    shareOutRows(nest, schedule, plane);
  if (objection.empty())
    fitRegisters(nest, schedule);
  if (carriesSums)
    units = tilesToNextTask.value_or(0) * schedule.consumers;
}

void HopperTail::shareOutRows(const Nest &nest, const HopperSchedule &schedule, const View &plane) {
  const TiledWalk &rows = schedule.rows;
  int64_t period = schedule.columns.tiles() * nest.volumeOf(Role::Batch);
  if ((schedule.shorterInput() == 1 || period == 1) && schedule.slots % period == 0)
    tilesToNextTask = schedule.slots / period;
  tilesPerSum = rows.tiles();
  units = tilesPerSum * schedule.consumers;

  auto isKept = [&](AxisId axis) { return plane.uses(axis); };
  if (std::any_of(rows.axes.begin() + 1, rows.axes.end(), isKept)) {
    objection = "it sums along the columns of the tile";
  } else if (isKept(rows.axes.front())) {
    int64_t perImage = rows.length() / rows.counts.front();
    if (perImage % rowsPerUnit != 0)
      objection =
          concat("a warpgroup's ", rowsPerUnit, " rows would straddle images of ", perImage);
    units = perImage / rowsPerUnit;
    if (perImage % rows.size != 0)
      return;
    tilesPerSum = perImage / rows.size;
  }
  carriesSums =
      sumWordsOf(nest.tail.value()) > 0 && tilesToNextTask && tilesPerSum > *tilesToNextTask;
}

/// Sums that are carried take their registers all the time, and the others only those that the
/// tile's sums leave free.
void HopperTail::fitRegisters(const Nest &nest, const HopperSchedule &schedule) {
  constexpr int64_t kPerRow = 3, kPerImage = 16, kFreedFirst = 32, kMostAhead = 3;
  const Tail &tail = nest.tail.value();
  int64_t words = sumWordsOf(tail) - std::ranges::count(tail.kinds, StoreKind::Count);
  images = std::ranges::count_if(tail.loads, [&](const View &view) {
    return std::ranges::any_of(schedule.rows.axes, [&](AxisId axis) { return view.uses(axis); });
  });
  int64_t groups = ceilDiv(schedule.columns.size, kTransposedColumns);
  int64_t pieces = groups * rowsPerUnit / kWgmmaRows;
  int64_t room = schedule.consumerRegisters - schedule.registersForSums() - kForAddresses -
                 4 * std::ssize(nest.epilogueOperands);
  auto fits = [&] {
    int64_t working = kPerImage + width * (std::ssize(tail.loads) - images + words + 2);
    int64_t before = kPerImage * images * std::max<int64_t>(piecesAhead, 1);
    int64_t after = kPerImage * images * std::min(piecesAhead + 1, pieces) + working - kFreedFirst;
    int64_t rows = schedule.rows.axes.size() > 1 ? rowsPerUnit / 2 / width : 0;
    return std::max(before, after) + kPerRow * rows + (carriesSums ? words * groups * width : 0) <=
           room;
  };
  int64_t widest = width, furthest = images > 0 ? std::min(pieces, ceilDiv(kMostAhead, images)) : 0;
  for (bool carries : {carriesSums, false})
    for (int64_t nearest : {std::min<int64_t>(furthest, 1), int64_t{0}})
      for (width = widest; width >= 4; width /= 2)
        for (piecesAhead = furthest; piecesAhead >= nearest; --piecesAhead)
          if (carriesSums = carries; fits())
            return;
  objection = "the tile leaves it too few registers";
}

static TailFit fitHopperTail(const Nest &nest, const HopperSchedule &schedule, const View &plane) {
  HopperTail tail(nest, schedule, plane);
  // Waiting for a load that could not be asked for early counts as instructions too.
  double perWord = tail.carriesSums ? 1.25 : 2.5, perImage = tail.piecesAhead > 0 ? 1.5 : 4;
  TailFit fit{.objection = tail.objection,
              .units = tail.units,
              .instructions = 1 + perImage * tail.images + perWord * sumWordsOf(nest.tail.value())};
  for (AxisId axis : nest.allAxes())
    if (nest[axis].isParallel() && nest[axis].role != Role::Row && !plane.uses(axis))
      fit.unmerged.push_back(axis);
  return fit;
}

std::string objectionToRewriting(const Nest &nest, const HopperSchedule &schedule) {
  size_t input = nest.prologue.value().input;
  const View &view = nest.inputs[input];
  const HopperOperand &operand = schedule.operands.at(input);
  int64_t width = kFullAlignment / bytesOf(view.type);
  const Walk &along = operand.liesAlongSide ? schedule.sideOf(input) : schedule.reduction;
  if (operand.gather)
    return "the tile gathers that input";
  if (operand.isKept || operand.copies > 1 || schedule.slideOf(input).isAlongSide)
    return "the tile keeps that input, or has a panel of it for each tap";
  if (!isHalf(view.type) || runWidth(nest, view, along, width) != width)
    return "the tile does not load that input in whole runs of eight 16-bit elements";
  if (schedule.consumerRegisters - schedule.registersForSums() <
      kForAddresses + kRewritingRegisters)
    return "the tile leaves it too few registers";
  return "";
}

double timeWithUs(const PlannedLaunch &planned, double instructions, const Target &target) {
  const Nest &nest = planned.nest;
  Nest traffic = nest;
  if (nest.tail)
    for (const std::vector<View> *views : {&nest.tail->loads, &nest.tail->stores})
      traffic.inputs.insert(traffic.inputs.end(), views->begin(), views->end());
  double moreUs = instructionsUs(instructions, target);
  std::optional<HopperSchedule> schedule;
  if (planned.tile && planned.tile->engine == Engine::Wgmma)
    schedule = HopperSchedule::of(nest, *planned.tile, target);
  if (!schedule)
    return costOf(planned, target)(target) + moreUs + launchTimeUs(traffic, target, {}) -
           launchTimeUs(nest, target, {});
  // Few warps issue at less than the full rate. A second block multiplies in the meantime.
  constexpr double kLoneSlowdown = 2, kSlowdown = 1.33, kPairedSlowdown = 0.9;
  Clocks clocks = schedule->clocks(nest, target);
  clocks.busy += moreUs * target.clocksPerUs *
                 (schedule->resident > 1    ? kPairedSlowdown
                  : schedule->consumers > 1 ? kSlowdown
                                            : kLoneSlowdown);
  return launchTimeUs(traffic, target, clocks);
}

int64_t StencilTail::countOf(const std::vector<ItemDigit> &digits) {
  int64_t count = 1;
  for (const ItemDigit &digit : digits)
    count = saturatingMultiply(count, digit.count);
  return count;
}

StencilTail::StencilTail(const Nest &nest, const RegisterTiling &tiling, const View &plane,
                         const Target &target)
    : vector(VectorAccess::widest(nest, nest.output).within(tiling)) {
  constexpr int64_t kThreads = 128, kBlocksPerUnit = 16, kMostSteps = 16, kMostShared = 24 << 10;
  for (const ItemDigit &digit : ItemOrder(nest, tiling, target).digits) {
    if (digit.count == 1)
      continue;
    team.alongIsFaster |= kept.empty() && !plane.uses(digit.axis);
    (plane.uses(digit.axis) ? kept : summed).push_back(digit);
  }
  int64_t rows = countOf(summed);
  if (team.alongIsFaster)
    team.along = std::min<int64_t>(std::bit_ceil<uint64_t>(rows), kThreads);
  else if (!kept.empty())
    team.along = std::min(rows, kThreads / pointsAcross(kept.front().count));
  int64_t piece = team.alongIsFaster || kept.empty() ? 1 : pointsAcross(kept.front().count);
  team.across = std::min(countOf(kept), kThreads / team.along / piece * piece);

  int64_t words = sumWordsOf(nest.tail.value()), turns = ceilDiv(rows, team.along);
  if (words > 0)
    steps = std::clamp<int64_t>(keptTiles() * turns / (kBlocksPerUnit * target.computeUnits), 1,
                                std::min(turns, kMostSteps));
  units = ceilDiv(turns, steps);
  steps = ceilDiv(turns, units);
  for (AxisId axis : nest.allAxes())
    words *= plane.uses(axis) ? tiling.sizeOf(axis) : 1;
  sharedBytes = team.along > 1 ? roundUp(team.across * team.along, 8) * words * 4 : 0;
  if (!target.isGpu() || nest.inputs.size() != 2 || nest.volumeOf(Role::Repeat) != 1)
    objection = "only a stencil on a GPU has one";
  else if (sharedBytes > kMostShared)
    objection = concat("its sums take ", words, " values for each thread");
}

static TailFit fitStencilTail(const Nest &nest, const RegisterTiling &tiling, const View &plane,
                              const Target &target) {
  // For each value of the sums: a thread's share of the block's merge.
  constexpr double kMerging = 12;
  StencilTail tail(nest, tiling, plane, target);
  double words = sumWordsOf(nest.tail.value()), points = tail.steps;
  for (AxisId axis : nest.allAxes())
    points *= nest[axis].isParallel() && !plane.uses(axis) ? tiling.sizeOf(axis) : 1;
  return {.objection = tail.objection,
          .units = tail.units,
          .instructions =
              1 + 2.0 * std::ssize(nest.tail.value().loads) + words * (1.25 + kMerging / points)};
}

TailFit fitTail(const PlannedLaunch &planned, const View &plane, const Target &target) {
  const Nest &nest = planned.nest;
  if (planned.tile && planned.tile->engine == Engine::Wgmma)
    if (std::optional<HopperSchedule> schedule = HopperSchedule::of(nest, *planned.tile, target))
      return fitHopperTail(nest, *schedule, plane);
  if (planned.registers && target.isGpu())
    return fitStencilTail(nest, RegisterTiling(nest, *planned.registers, target), plane, target);
  return {"the emitter of the last launch has no tail"};
}

} // namespace conv
