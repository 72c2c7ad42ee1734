#include "conv/Schedule/Estimate.h"

#include "conv/Problem/Error.h"
#include "conv/Schedule/Blocking.h"
#include "conv/Schedule/Cpu.h"
#include "conv/Schedule/Hopper.h"
#include "conv/Schedule/Simt.h"
#include "conv/Schedule/TransformSchedule.h"

namespace conv {

static StepCost costOfTiles(const Nest &nest, auto schedule) {
  return [nest, schedule](const Target &priced) {
    return launchTimeUs(nest, priced, {schedule.clocks(nest, priced)});
  };
}

StepCost costOf(const Step &step, const Target &target) {
  const Nest &nest = step.nest;
  if (step.transform)
    return [nest, transform = *step.transform](const Target &priced) {
      TransformSchedule schedule(nest, transform, priced);
      return launchTimeUs(nest, priced, {schedule.clocks(nest, transform, priced)});
    };
  if (!step.tile)
    return [nest, block = step.block ? *step.block
                                     : bestBlockings(nest, target).front()](const Target &priced) {
      return launchTimeUs(nest, priced, {Blocking(nest, block, priced).clocks});
    };
  if (step.tile->engine == Engine::Vector)
    return costOfTiles(nest, CpuSchedule(nest, *step.tile, target));
  if (step.tile->engine != Engine::Wgmma)
    return costOfTiles(nest, SimtSchedule(nest, *step.tile, target));
  std::optional<HopperSchedule> schedule = HopperSchedule::of(nest, *step.tile, target);
  if (!schedule)
    refuse(target.name, " has no such tile for these operands");
  return costOfTiles(nest, *schedule);
}

} // namespace conv
