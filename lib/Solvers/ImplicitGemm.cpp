// The convolution as one matrix product whose inputs are gathered as they are loaded. It serves
// every problem on every target.
#include "Solvers.h"
#include "conv/Schedule/Cpu.h"
#include "conv/Schedule/Simt.h"

namespace conv {

template <class Schedule>
static TileFit fitOf(const Schedule &schedule, const Nest &nest, int64_t resident,
                     const Target &target) {
  return {schedule.tasks(nest), schedule.reduction.tiles(), schedule.reduction.size,
          resident * target.computeUnits,
          [schedule, &target](const Nest &split) { return schedule.clocks(split, target); }};
}

static std::vector<Candidate> candidates(const Context &at) {
  const Target &target = at.target;
  std::vector<Tile> tiles =
      target.isGpu() ? simtTiles(at.problem.inputType(), target, at.math) : cpuTiles();
  auto fit = [&](const Nest &nest, const Tile &tile) {
    if (!target.isGpu())
      return fitOf(CpuSchedule(nest, tile, target), nest, 1, target);
    SimtSchedule schedule(nest, tile);
    return fitOf(schedule, nest, schedule.resident(), target);
  };

  std::vector<Candidate> candidates;
  for (Formulation &form : formulate("", Staging(at.problem))) {
    addTiledCandidates(candidates, form, tiles, fit, target);
    form.nest = swapped(form.nest);
    form.suffix += "-swap";
    addTiledCandidates(candidates, form, tiles, fit, target);
  }
  return candidates;
}

const Solver &implicitGemmSolver() {
  static const Solver solver{"ImplicitGemm", Algorithm::ImplicitGEMM, {kIsConvolution}, candidates};
  return solver;
}

} // namespace conv
