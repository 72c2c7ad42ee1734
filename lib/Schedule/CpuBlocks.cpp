#include "conv/Schedule/CpuBlocks.h"

#include <cmath>
#include <utility>

namespace conv {

/// What a core's caches keep for long, with room to spare.
constexpr double kFirstLevelBytes = 24e3, kSecondLevelBytes = 600e3;
constexpr double kPageBytes = 4096;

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
      inputs(nest.inputs), output(nest.output) {
  auto sortDimensions = [](View &view) {
    std::ranges::sort(view.dims, {}, [](const Dimension &dim) { return std::abs(dim.stride); });
  };
  std::ranges::for_each(inputs, sortDimensions);
  sortDimensions(output);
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

Extents CpuBlockModel::spansOf(const Blocking &blocking) const {
  Extents spans;
  for (AxisId axis : nest.allAxes())
    spans.push_back(nest[axis].role == Role::Reduction ? nest[axis].extent : blocking.spanOf(axis));
  return spans;
}

/// The lines or pages of `view` that a box of the nest touches. Its dimensions go by rising stride.
static double unitsTouched(const View &view, const Extents &spans, double unitBytes) {
  double bytes = bytesOf(view.type), run = bytes, pieces = 1;
  for (const Dimension &dim : view.dims) {
    double points = 1, reach = 1, gap = std::abs(dim.stride) * bytes;
    for (auto [axis, coefficient] : dim.index.terms) {
      points *= spans[axis.index];
      reach += std::abs(coefficient) * (spans[axis.index] - 1.0);
    }
    reach = std::min<double>(reach, std::max<int64_t>(dim.extent, 1));
    if (gap <= std::max(run, unitBytes))
      run += gap * (reach - 1);
    else
      pieces *= std::min(points, reach);
  }
  return pieces * std::ceil(run / unitBytes);
}

std::optional<int64_t> CpuBlockModel::leadOf(const View &view, const Blocking &blocking) const {
  constexpr int64_t kLeastLead = 8 << 10;
  double bytes = footprint(nest, view);
  if (bytes < kSecondLevelBytes || nest.volumeOf(Role::Repeat) > 1 ||
      std::ranges::any_of(view.dims, [](const Dimension &dim) { return dim.stride < 0; }) ||
      view.bytes() > 1.25 * bytes)
    return std::nullopt;
  int64_t slowest = 0;
  for (AxisId axis : fastestFirst)
    if (int64_t stride = view.strideOf(axis);
        blocking.spanOf(axis) < nest[axis].extent && std::exchange(slowest, stride) > stride)
      return std::nullopt;
  double reach = 0;
  for (AxisId axis : nest.allAxes())
    reach += std::abs(view.strideOf(axis)) * bytesOf(view.type) *
             ((nest[axis].isParallel() ? blocking.spanOf(axis) : nest[axis].extent) - 1.0);
  if (reach > kSecondLevelBytes / 2)
    return std::nullopt;
  return static_cast<int64_t>(reach) + kLeastLead;
}

/// Items come back to an element once they have swept the axes that are faster than the first that
/// the view lacks. The size of that sweep says which cache holds it.
double CpuBlockModel::cacheClocksPerItem(const View &view, const Blocking &blocking) const {
  Extents spans = spansOf(blocking);
  double lines = unitsTouched(view, spans, kCacheLineBytes) / nest.volumeOf(Role::Split);
  for (AxisId axis : fastestFirst) {
    if (nest[axis].role != Role::Split && !view.uses(axis) &&
        spans[axis.index] < nest[axis].extent) {
      double swept = unitsTouched(view, spans, kCacheLineBytes) * kCacheLineBytes;
      return lines * (swept < kFirstLevelBytes    ? 0
                      : swept < kSecondLevelBytes ? rates.clocksPerNearLine
                                                  : rates.clocksPerFarLine);
    }
    spans[axis.index] = nest[axis].extent;
  }
  bool isNear = footprint(nest, view) < kSecondLevelBytes || leadOf(view, blocking);
  return lines * (isNear ? rates.clocksPerNearLine : rates.clocksPerFreshLine);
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
  // Masks are made in vector registers.
  auto needsMasks = [&](const Dimension &dim) {
    return blocking.laneAxis && dim.index.uses(*blocking.laneAxis) && dim.index.terms.size() > 1;
  };
  spare -= std::ranges::any_of(inputs.front().dims, needsMasks) ? 2 : 0;
  if (inputs.size() == 2 && shape.group.elementsOf(inputs[1 - shape.streamedInput]) > spare)
    return HUGE_VAL;

  Work step{.arithmetic = sums * terms}, finish = accessesTo(nest.output, blocking, shape);
  Extents spans = spansOf(blocking);
  double cacheClocks = 0, pages = unitsTouched(output, spans, kPageBytes);
  for (const View &view : inputs) {
    Work loads = accessesTo(view, blocking, shape);
    step = {step.arithmetic + loads.arithmetic, step.accesses + loads.accesses};
    cacheClocks += cacheClocksPerItem(view, blocking);
    pages += unitsTouched(view, spans, kPageBytes) / nest.volumeOf(Role::Split);
  }
  if (blocking.laneAxis && !nest[*blocking.laneAxis].isParallel())
    finish.arithmetic += sums * 2 * std::log2(blocking.lanes) * rates.operationsPerShuffle;

  double perOperation = rates.multiplySlowdown * target.lanes / target.fmaPerClock;
  double stepClocks =
      rates.clocksPerStep + overlapped({step.arithmetic * perOperation,
                                        step.accesses * rates.clocksPerLoad, terms * kLatency / 2},
                                       rates.overlapNorm);
  double itemClocks = overlapped({steps * stepClocks, cacheClocks}, rates.overlapNorm) +
                      rates.clocksPerItem + pages * rates.clocksPerPage +
                      finish.arithmetic * perOperation + finish.accesses * rates.clocksPerStore;
  double shared = std::ceil(items / target.computeUnits) * itemClocks;
  return std::min(items * itemClocks, shared + rates.clocksToWake);
}

int64_t CpuBlockModel::tasks(const Blocking &blocking) const {
  // A thread takes several, so that one that is held up does not hold up the rest.
  constexpr int64_t kTasksPerThread = 16;
  return clocks(blocking) < 2 * rates.clocksToWake ? 1 : kTasksPerThread * target.computeUnits;
}

} // namespace conv
