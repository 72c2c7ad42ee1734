// The candidates of the emitters that can run any contraction.
#include "Solvers.h"
#include "conv/Schedule/Cpu.h"
#include "conv/Schedule/Simt.h"

namespace conv {

template <class Schedule>
static TileFit fitOf(const Schedule &schedule, const Nest &nest, int64_t resident,
                     const Target &target) {
  return {schedule.tasks(nest), schedule.reduction.tiles(), schedule.reduction.size,
          resident * target.computeUnits, [schedule, &target](const Nest &split) {
            return Clocks{schedule.clocks(split, target)};
          }};
}

void addContractions(std::vector<Candidate> &candidates, const Formulation &formulation,
                     const Target &target, Math math) {
  auto fit = [&](const Nest &nest, const Tile &tile) {
    if (!target.isGpu())
      return fitOf(CpuSchedule(nest, tile, target), nest, 1, target);
    SimtSchedule schedule(nest, tile);
    return fitOf(schedule, nest, schedule.resident(), target);
  };
  ElementType type = formulation.nest.inputs[0].type;
  addTiledCandidates(candidates, formulation,
                     target.isGpu() ? simtTiles(type, target, math) : cpuTiles(), fit, target);
}

void addContractionsBothWays(std::vector<Candidate> &candidates, Formulation formulation,
                             const Target &target, Math math) {
  addContractions(candidates, formulation, target, math);
  formulation.nest = swapped(formulation.nest);
  formulation.suffix += "-swap";
  addContractions(candidates, formulation, target, math);
}

} // namespace conv
