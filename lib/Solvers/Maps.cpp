// A map in launches of its own.
#include "conv/Schedule/MapSchedule.h"
#include "conv/Solvers/Fusion.h"

namespace conv {

static void appendLaunch(FusedPlan &plan, const MapProblem &problem, Nest nest,
                         const Target &target) {
  TailYields &yields = plan.yields[plan.launches.size()];
  yields.merges = problem.merges;
  for (const MapResult &result : problem.results)
    yields.values.push_back(result.yielded);
  plan.timeUs += mapTimeUs(nest, problem.operations, target);
  plan.launches.push_back({std::move(nest)});
}

static MapProblem storingPlanes(MapProblem problem, const PartialSums &partial) {
  std::erase_if(problem.results, std::mem_fn(&MapResult::isSummed));
  problem.results.insert(problem.results.end(), partial.planes.begin(), partial.planes.end());
  return problem;
}

void appendMap(FusedPlan &plan, const MapProblem &grouped, const Target &target) {
  MapProblem problem = withGroupsApart(grouped);
  Nest whole = nestOf(problem);
  int64_t parts = MapSchedule(whole, target).wantedParts;
  auto isFinished = [&](const MapResult &result) {
    return !result.isSummed() || (parts == 1 && result.extents == problem.keptExtents());
  };
  if (std::ranges::all_of(problem.results, isFinished))
    return appendLaunch(plan, problem, std::move(whole), target);

  PartialSums partial(problem, parts, plan);
  MapProblem first = storingPlanes(problem, partial);
  appendLaunch(plan, first, nestOf(first, parts, partial.partStride), target);
  for (const MapProblem &merge : partial.merges)
    appendMap(plan, merge, target);
}

double timeAloneUs(const MapProblem &problem, const Target &target) {
  FusedPlan plan;
  appendMap(plan, problem, target);
  return plan.timeUs;
}

} // namespace conv
