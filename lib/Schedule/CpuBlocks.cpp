#include "conv/Schedule/CpuBlocks.h"

#include <cmath>

namespace conv {

/// Whether a block may reach the padding, or overhang the end of a parallel axis.
static bool meetsEdge(const Nest &nest, const Blocking &blocking, const Dimension &dim) {
  auto overhangs = [&](auto term) {
    const Axis &axis = nest[term.first];
    return axis.isParallel() && axis.extent % blocking.spanOf(term.first) != 0;
  };
  return !nest.rangeOf(dim.index).isWithin(dim.extent) ||
         std::ranges::any_of(dim.index.terms, overhangs);
}

/// Whether neighbouring points of the block read the same elements at different steps of `axis`.
static bool slidesInBlock(const Nest &nest, const Blocking &blocking, AxisId axis) {
  auto isBlockedOutput = [&](auto term) {
    return nest[term.first].isParallel() && term.first != blocking.laneAxis &&
           blocking.sizeOf(term.first) > 1;
  };
  for (const View &view : nest.inputs)
    for (const Dimension &dim : view.dims)
      if (dim.index.uses(axis) && std::ranges::any_of(dim.index.terms, isBlockedOutput))
        return true;
  return false;
}

CpuBlockShape::CpuBlockShape(const Nest &nest, const Blocking &blocking) : group(blocking) {
  const View &first = nest.inputs.front();
  if (nest.inputs.size() == 1 && nest.volumeOf(Role::Reduction) == 1) {
    std::optional<AxisId> axis = contiguousAxis(nest, first);
    if (blocking.laneAxis && std::abs(first.strideOf(*blocking.laneAxis)) > 1 && axis &&
        blocking.sizeOf(*axis) > 1 && blocking.sizeOf(*axis) <= blocking.lanes &&
        bytesOf(first.type) == 4)
      transposedAxis = axis;
    return;
  }
  for (AxisId axis : nest.allAxes())
    if (nest[axis].role == Role::Batch ||
        (nest[axis].role == Role::Reduction && !slidesInBlock(nest, blocking, axis)))
      group.sizes[axis.index] = 1;
  if (group.elementsOf(nest.inputs.back()) > group.elementsOf(first))
    streamedInput = nest.inputs.size() - 1;

  for (const View &view : nest.inputs)
    for (const Dimension &dim : view.dims)
      for (auto [axis, coefficient] : dim.index.terms)
        if (nest[axis].isParallel() && axis != blocking.laneAxis &&
            blocking.sizeOf(axis) > (peeledAxis ? blocking.sizeOf(*peeledAxis) : 1) &&
            meetsEdge(nest, blocking, dim))
          peeledAxis = axis;
}

bool CpuBlockShape::isUniform(const Dimension &dim) const {
  return std::ranges::all_of(dim.index.terms,
                             [&](auto term) { return group.spanOf(term.first) == 1; });
}

CpuBlockModel::CpuBlockModel(const Nest &nest, const Target &target, const Rates &rates)
    : nest(nest), target(target), rates(rates.cpuBlock), fastestFirst(itemAxes(nest, target)),
      inputs(nest.inputs) {
  for (View &view : inputs)
    std::ranges::sort(view.dims, {}, [](const Dimension &dim) { return std::abs(dim.stride); });
}

CpuBlockModel::Work CpuBlockModel::accessesTo(const View &view, const Blocking &blocking,
                                              const CpuBlockShape &shape) const {
  double count = blocking.elementsOf(view), lanes = blocking.lanes;
  int64_t stride = blocking.laneAxis ? view.strideOf(*blocking.laneAxis) : 0;
  bool isInput = &view != &nest.output;
  Work each{.arithmetic = bytesOf(view.type) < 4 ? 2.0 : 0.0, .accesses = 1};
  for (const Dimension &dim : view.dims) {
    bool isAlongLanes = blocking.laneAxis && dim.index.uses(*blocking.laneAxis);
    bool isPeeled = shape.peeledAxis && dim.index.uses(*shape.peeledAxis);
    // A window along the lanes straddles cache lines.
    if (isAlongLanes ? dim.index.terms.size() > 1
                     : !isPeeled && !shape.isUniform(dim) && meetsEdge(nest, blocking, dim))
      each.accesses += rates.accessesPerCheck;
  }
  if (isInput && shape.transposedAxis) {
    double share = lanes / blocking.sizeOf(*shape.transposedAxis);
    each = {rates.operationsPerShuffle * (std::log2(lanes) + share - 1), 2 * share};
  } else if (isInput && picksLanes(stride, bytesOf(view.type))) {
    each = {rates.operationsPerShuffle * stride, each.accesses * stride};
  } else if (stride != 0 && stride != 1) {
    each.arithmetic += rates.operationsPerLane * lanes;
  }
  return {count * each.arithmetic, count * each.accesses};
}

double CpuBlockModel::linesOf(const View &view, const Extents &spans) {
  double bytes = bytesOf(view.type), run = bytes, pieces = 1;
  for (const Dimension &dim : view.dims) {
    double points = 1, reach = 1, gap = std::abs(dim.stride) * bytes;
    for (auto [axis, coefficient] : dim.index.terms) {
      points *= spans[axis.index];
      reach += std::abs(coefficient) * (spans[axis.index] - 1.0);
    }
    reach = std::min<double>(reach, std::max<int64_t>(dim.extent, 1));
    if (gap <= std::max<double>(run, kCacheLineBytes))
      run += gap * (reach - 1);
    else
      pieces *= std::min(points, reach);
  }
  return pieces * std::ceil(run / kCacheLineBytes);
}

/// Items come back to an element once they have swept the axes that are faster than the first that
/// the view lacks. The size of that sweep says which cache holds it.
double CpuBlockModel::cacheClocksPerItem(const View &view, const Blocking &blocking) const {
  constexpr double kFirstLevelBytes = 24e3, kSecondLevelBytes = 600e3;
  Extents spans;
  for (AxisId axis : nest.allAxes())
    spans.push_back(nest[axis].role == Role::Reduction ? nest[axis].extent : blocking.spanOf(axis));
  double lines = linesOf(view, spans) / nest.volumeOf(Role::Split);
  for (AxisId axis : fastestFirst) {
    if (nest[axis].role != Role::Split && !view.uses(axis) &&
        spans[axis.index] < nest[axis].extent) {
      double swept = linesOf(view, spans) * kCacheLineBytes;
      return lines * (swept < kFirstLevelBytes    ? 0
                      : swept < kSecondLevelBytes ? rates.clocksPerNearLine
                                                  : rates.clocksPerFarLine);
    }
    spans[axis.index] = nest[axis].extent;
  }
  return lines * rates.clocksPerNearLine;
}

double CpuBlockModel::clocks(const Blocking &blocking) const {
  constexpr double kMostProducts = 160, kLatency = 4;
  double sums = 1, terms = 1, items = 1, steps = 1;
  for (size_t i = 0; i < nest.axes.size(); ++i) {
    bool isParallel = nest.axes[i].isParallel();
    (isParallel ? sums : terms) *= blocking.sizes[i];
    (isParallel ? items : steps) *= ceilDiv(nest.axes[i].extent, blocking.spanOf(AxisId{i}));
  }
  steps = std::ceil(steps / nest.volumeOf(Role::Split) / nest.volumeOf(Role::Repeat));
  double spare = vectorRegistersFor(target.lanes) - 2 - sums;
  if (spare < 0 || sums * terms > kMostProducts)
    return HUGE_VAL;
  CpuBlockShape shape(nest, blocking);
  if (inputs.size() == 2 && shape.group.elementsOf(inputs[1 - shape.streamedInput]) > spare)
    return HUGE_VAL;

  Work step{.arithmetic = sums * terms}, finish = accessesTo(nest.output, blocking, shape);
  double cacheClocks = 0;
  for (const View &view : inputs) {
    Work loads = accessesTo(view, blocking, shape);
    step = {step.arithmetic + loads.arithmetic, step.accesses + loads.accesses};
    cacheClocks += cacheClocksPerItem(view, blocking);
  }
  if (blocking.laneAxis && !nest[*blocking.laneAxis].isParallel())
    finish.arithmetic += sums * 2 * std::log2(blocking.lanes) * rates.operationsPerShuffle;

  double perOperation = rates.multiplySlowdown * target.lanes / target.fmaPerClock;
  double stepClocks =
      rates.clocksPerStep + overlapped({step.arithmetic * perOperation,
                                        step.accesses * rates.clocksPerLoad, terms * kLatency / 2},
                                       rates.overlapNorm);
  double itemClocks = overlapped({steps * stepClocks, cacheClocks}, rates.overlapNorm) +
                      rates.clocksPerItem + finish.arithmetic * perOperation +
                      finish.accesses * rates.clocksPerStore;
  double shared = std::ceil(items / target.computeUnits) * itemClocks;
  return std::min(items * itemClocks, shared + rates.clocksToWake);
}

int64_t CpuBlockModel::tasks(const Blocking &blocking) const {
  // A thread takes several, so that one that is held up does not hold up the rest.
  constexpr int64_t kTasksPerThread = 16;
  return clocks(blocking) < 2 * rates.clocksToWake ? 1 : kTasksPerThread * target.computeUnits;
}

} // namespace conv
