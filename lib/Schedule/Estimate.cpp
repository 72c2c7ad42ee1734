#include "conv/Schedule/Estimate.h"

#include "conv/Problem/Error.h"
#include "conv/Schedule/Cpu.h"
#include "conv/Schedule/Hopper.h"
#include "conv/Schedule/LongTransform.h"
#include "conv/Schedule/RegisterTiling.h"
#include "conv/Schedule/Simt.h"
#include "conv/Schedule/Transposition.h"

namespace conv {

static LaunchCost costOfTiles(const Nest &nest, auto schedule) {
  return [nest, schedule](const Target &priced) {
    return launchTimeUs(nest, priced, {schedule.clocks(nest, priced)});
  };
}

LaunchCost costOf(const PlannedLaunch &planned, const Target &target) {
  const Nest &nest = planned.nest;
  if (planned.transform)
    return [nest, transform = *planned.transform](const Target &priced) {
      return launchTimeUs(nest, priced, {transformClocks(nest, transform, priced)});
    };
  if (std::optional<Transposition> boxes = Transposition::of(nest, target))
    return costOfTiles(nest, *boxes);
  if (!planned.tile)
    return [nest, registerTile = planned.registers ? *planned.registers
                                                   : bestRegisterTilings(nest, target).front()](
               const Target &priced) {
      return launchTimeUs(nest, priced, {RegisterTiling(nest, registerTile, priced).clocks});
    };
  if (planned.tile->engine == Engine::Vector)
    return costOfTiles(nest, CpuSchedule(nest, *planned.tile, target));
  if (planned.tile->engine != Engine::Wgmma)
    return costOfTiles(nest, SimtSchedule(nest, *planned.tile, target));
  std::optional<HopperSchedule> schedule = HopperSchedule::of(nest, *planned.tile, target);
  if (!schedule)
    refuse(target.name, " has no such tile for these operands");
  return costOfTiles(nest, *schedule);
}

} // namespace conv
