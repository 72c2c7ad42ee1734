#include "Tails.h"

#include "conv/Problem/Error.h"
#include "conv/Runtime/Executable.h"
#include "conv/Schedule/Estimate.h"

namespace conv {

TailAttacher::TailAttacher(const TailProblem &tail, const Target &target)
    : tail(tail), map(tail.map), target(target) {
  tensors.assign(map.operands.begin() + 1, map.operands.end());
  for (size_t result = 0; result < map.results.size(); ++result)
    if (!map.results[result].isSummed() && result != tail.replacement) {
      tensors.push_back(map.results[result]);
      elements.push_back(map.results[result].yielded);
    }
  tensors.push_back({PartialSums::planeOf(map), {}});
}

Objection TailAttacher::check(const Problem &problem) const {
  if (!target.isGpu())
    return "only the emitters for GPUs have tails";
  // Beside these, a launch has two inputs, its result and the workspace.
  if (size_t count = tensors.size() + problem.epilogueOperands.size() + 4;
      count > kMostLaunchBuffers)
    return concat("the launch would take ", count, " tensors");
  Extents kept = map.keptExtents();
  for (size_t dim = 0; dim < kept.size(); ++dim) {
    if (dim > 1 && kept[dim] > 1)
      return "its sums are by pixel";
    for (const MapTensor &operand : map.operands)
      if (map.isGrouped(operand, dim))
        return "it has an operand by group";
  }
  return std::nullopt;
}

Problem TailAttacher::extended(Problem problem) const {
  for (Tensor tensor : tensors) {
    for (size_t dim = 0; dim < tensor.rank(); ++dim)
      tensor.strides[dim] = tensor.extents[dim] == 1 ? 0 : tensor.strides[dim];
    tensor.extents = map.extents;
    problem.epilogueOperands.push_back(tensor);
  }
  problem.epilogue = {.doesMore = true, .slowOperations = problem.epilogue.slowOperations};
  return problem;
}

Objection TailAttacher::attach(FusedPlan &plan) const {
  auto last = std::ranges::find(plan.launches, true,
                                [](const PlannedLaunch &it) { return it.nest.finishes; });
  if (last == plan.launches.end())
    return "the solver runs a prebuilt kernel";
  Nest &nest = last->nest;
  TailYields &yields = plan.yields[last - plan.launches.begin()];
  yields.values = {tail.replacement ? map.results[*tail.replacement].yielded
                                    : Yielded{Yielded::kResult}};
  yields.values.insert(yields.values.end(), elements.begin(), elements.end());
  double before = costOf(*last, target)(target);
  View plane = takeViews(nest);

  Plan unused;
  for (const MapResult &it : PartialSums(map, 1, unused).planes)
    present(nest.tail).kinds.push_back(it.kind);
  TailFit fit = fitTail(*last, plane, target);
  if (!fit.objection.empty())
    return fit.objection;
  double instructions = 1.0 * product(map.extents) * (map.operations + fit.instructions);
  plan.timeUs += timeWithUs(*last, instructions, target) - before;
  if (!map.hasSums())
    return std::nullopt;
  PartialSums partial = addPlanes(plan, *last, plane, fit);
  for (const MapResult &it : partial.planes)
    yields.values.push_back(it.yielded);
  for (const MapProblem &merge : partial.merges)
    appendMap(plan, merge, target);
  return std::nullopt;
}

View TailAttacher::takeViews(Nest &nest) const {
  std::vector<View> &operands = nest.epilogueOperands;
  size_t own = operands.size() - tensors.size();
  Tail &added = nest.tail.emplace();
  for (size_t i = 0; i + 1 < tensors.size(); ++i) {
    View view = operands[own + i];
    view.address.buffer = tensors[i].address.buffer;
    (i + 1 < map.operands.size() ? added.loads : added.stores).push_back(view);
  }
  added.kinds.assign(added.stores.size() + 1, StoreKind::Element);
  View plane = operands.back();
  operands.resize(own);
  return plane;
}

PartialSums TailAttacher::addPlanes(Plan &plan, PlannedLaunch &planned, View plane,
                                    const TailFit &fit) const {
  Nest &nest = planned.nest;
  std::vector<Dimension> shares;
  int64_t parts = 1;
  auto share = [&](AxisId axis, int64_t extent) {
    shares.push_back({axis, extent, parts});
    parts *= extent;
  };
  for (AxisId axis : fit.unmerged)
    share(axis, nest[axis].extent);
  share(nest.addDerived("unit", 0, 1), fit.units);
  if (planned.registers)
    planned.registers->sizes.push_back(1);

  PartialSums partial(map, parts, plan);
  for (const Dimension &dim : shares)
    plane.dims.push_back({dim.index, dim.extent, dim.stride * partial.partStride});
  for (const MapResult &it : partial.planes) {
    plane.address = it.address;
    present(nest.tail).stores.push_back(plane);
  }
  return partial;
}

} // namespace conv
