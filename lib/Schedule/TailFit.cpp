#include "conv/Schedule/TailFit.h"
#include "conv/Problem/Error.h"

#include "conv/Schedule/Estimate.h"
#include "conv/Schedule/HopperFusion.h"
#include "conv/Schedule/StencilTail.h"

namespace conv {

static TailFit fitHopperTail(const Nest &nest, const HopperSchedule &schedule, const View &plane) {
  HopperTail tail(nest, schedule, plane);
  // Waiting for a load that could not be asked for early counts as instructions too.
  double perWord = tail.carriesSums ? 1.25 : 2.5, perImage = tail.piecesAhead > 0 ? 1.5 : 4;
  // Finding a row takes divisions, unless the rows are one axis.
  constexpr double kPerDividedRow = 8;
  double placing = schedule.rows.axes.size() > 1
                       ? kPerDividedRow * kTransposedColumns / schedule.columns.size /
                             std::max<int64_t>(tail.width, 1)
                       : 0;
  TailFit fit{.objection = tail.objection,
              .units = tail.units,
              .instructions =
                  1 + placing + perImage * tail.images + perWord * sumWordsOf(present(nest.tail))};
  for (AxisId axis : nest.allAxes())
    if (nest[axis].isParallel() && nest[axis].role != Role::Row && !plane.uses(axis))
      fit.unmerged.push_back(axis);
  return fit;
}

static TailFit fitStencilTail(const Nest &nest, const RegisterTiling &tiling, const View &plane,
                              const Target &target) {
  // For each value of the sums: a thread's share of the block's merge.
  constexpr double kMerging = 12;
  StencilTail tail(nest, tiling, plane, target);
  double words = sumWordsOf(present(nest.tail)), points = tail.steps;
  for (AxisId axis : nest.allAxes())
    points *= nest[axis].isParallel() && !plane.uses(axis) ? tiling.sizeOf(axis) : 1;
  return {.objection = tail.objection,
          .units = tail.units,
          .instructions =
              1 + 2.0 * std::ssize(present(nest.tail).loads) + words * (1.25 + kMerging / points)};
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
  constexpr double kLoneSlowdown = 3, kSlowdown = 1.33, kPairedSlowdown = 0.9;
  Clocks clocks = schedule->clocks(nest, target);
  clocks.busy += moreUs * target.clocksPerUs *
                 (schedule->resident > 1    ? kPairedSlowdown
                  : schedule->consumers > 1 ? kSlowdown
                                            : kLoneSlowdown);
  return launchTimeUs(traffic, target, clocks);
}

} // namespace conv
