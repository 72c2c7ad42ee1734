#include "conv/Schedule/CpuRegisters.h"

#include <cmath>
#include <utility>

namespace conv {

/// What a core's caches keep for long, with room to spare.
constexpr double kFirstLevelBytes = 24e3, kSecondLevelBytes = 600e3;
constexpr double kPageBytes = 4096, kOperationsPerMask = 3;

/// Whether a tile may reach the padding, or overhang the end of a parallel axis.
static bool meetsEdge(const Nest &nest, const RegisterTiling &tiling, const Dimension &dim) {
  auto overhangs = [&](auto term) {
    const Axis &axis = nest[term.first];
    return axis.isParallel() && axis.extent % tiling.spanOf(term.first) != 0;
  };
  return !nest.rangeOf(dim.index).isWithin(dim.extent) ||
         std::ranges::any_of(dim.index.terms, overhangs);
}

/// Whether neighbouring points of the tile read the same elements at different steps of `axis`.
static bool slidesInTile(const Nest &nest, const RegisterTiling &tiling, AxisId axis) {
  auto isTiledOutput = [&](auto term) {
    return nest[term.first].isParallel() && term.first != tiling.laneAxis &&
           tiling.sizeOf(term.first) > 1;
  };
  for (const View &view : nest.inputs)
    for (const Dimension &dim : view.dims)
      if (dim.index.uses(axis) && std::ranges::any_of(dim.index.terms, isTiledOutput))
        return true;
  return false;
}

CpuRegisterShape::CpuRegisterShape(const Nest &nest, const RegisterTiling &tiling) : group(tiling) {
  const View &first = nest.inputs.front();
  if (nest.inputs.size() == 1 && nest.volumeOf(Role::Reduction) == 1) {
    std::optional<AxisId> axis = contiguousAxis(nest, first);
    if (tiling.laneAxis && std::abs(first.strideOf(*tiling.laneAxis).typical()) > 1 && axis &&
        tiling.sizeOf(*axis) > 1 && tiling.sizeOf(*axis) <= tiling.lanes &&
        bytesOf(first.type) == 4)
      transposedAxis = axis;
    return;
  }
  for (AxisId axis : nest.allAxes())
    if (nest[axis].role == Role::Batch ||
        (nest[axis].role == Role::Reduction && !slidesInTile(nest, tiling, axis)))
      group.sizes[axis.index] = 1;
  if (group.elementsOf(nest.inputs.back()) > group.elementsOf(first))
    streamedInput = nest.inputs.size() - 1;

  for (const View &view : nest.inputs)
    for (const Dimension &dim : view.dims)
      for (auto [axis, coefficient] : dim.index.terms)
        if (nest[axis].isParallel() && axis != tiling.laneAxis &&
            tiling.sizeOf(axis) > (peeledAxis ? tiling.sizeOf(*peeledAxis) : 1) &&
            meetsEdge(nest, tiling, dim))
          peeledAxis = axis;
}

bool CpuRegisterShape::isUniform(const Dimension &dim) const {
  return std::ranges::all_of(dim.index.terms,
                             [&](auto term) { return group.spanOf(term.first) == 1; });
}

CpuRegisterModel::CpuRegisterModel(const Nest &general, const Target &target, const Rates &rates)
    : general(general), nest(atTypicalSize(general)), target(target), rates(rates.cpuRegisterTile),
      fastestFirst(itemAxes(nest, target)), inputs(nest.inputs), output(nest.output) {
  auto sortDimensions = [](View &view) {
    std::ranges::sort(view.dims, {}, [](const Dimension &dim) { return std::abs(dim.stride); });
  };
  std::ranges::for_each(inputs, sortDimensions);
  sortDimensions(output);
}

CpuRegisterModel::Work CpuRegisterModel::accessesTo(const View &view, const RegisterTiling &tiling,
                                                    const CpuRegisterShape &shape) const {
  double count = tiling.elementsOf(view), lanes = tiling.lanes;
  int64_t stride = tiling.laneAxis ? view.strideOf(*tiling.laneAxis).typical() : 0;
  bool isInput = &view != &nest.output;
  Work each{.arithmetic = bytesOf(view.type) < 4 ? 2.0 : 0.0, .accesses = 1};
  for (const Dimension &dim : view.dims) {
    bool isAlongLanes = tiling.laneAxis && dim.index.uses(*tiling.laneAxis);
    bool isPeeled = shape.peeledAxis && dim.index.uses(*shape.peeledAxis);
    // Along an extent that is an argument, every access works out its mask.
    if (isAlongLanes && !general[*tiling.laneAxis].extent.isConstant())
      each.arithmetic += kOperationsPerMask;
    // A window along the lanes straddles cache lines.
    if (isAlongLanes ? dim.index.terms.size() > 1
                     : !isPeeled && !shape.isUniform(dim) && meetsEdge(nest, tiling, dim))
      each.accesses += rates.accessesPerCheck;
  }
  if (isInput && shape.transposedAxis) {
    double share = lanes / tiling.sizeOf(*shape.transposedAxis);
    each = {rates.operationsPerShuffle * (std::log2(lanes) + share - 1), 2 * share};
  } else if (isInput && picksLanes(stride, bytesOf(view.type))) {
    each = {rates.operationsPerShuffle * stride, each.accesses * stride};
  } else if (stride != 0 && stride != 1) {
    each.arithmetic += rates.operationsPerLane * lanes;
  }
  return {count * each.arithmetic, count * each.accesses};
}

Extents CpuRegisterModel::spansOf(const RegisterTiling &tiling) const {
  Extents spans;
  for (AxisId axis : nest.allAxes())
    spans.push_back(nest[axis].role == Role::Reduction ? nest[axis].extent.typical()
                                                       : tiling.spanOf(axis));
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

std::optional<int64_t> CpuRegisterModel::leadOf(const View &view,
                                                const RegisterTiling &tiling) const {
  constexpr int64_t kLeastLead = 8 << 10;
  double bytes = footprint(nest, view);
  if (bytes < kSecondLevelBytes || nest.volumeOf(Role::Repeat) > 1 ||
      std::ranges::any_of(view.dims, [](const Dimension &dim) { return dim.stride < 0; }) ||
      view.bytes() > 1.25 * bytes)
    return std::nullopt;
  int64_t slowest = 0;
  for (AxisId axis : fastestFirst)
    if (int64_t stride = view.strideOf(axis);
        tiling.spanOf(axis) < nest[axis].extent && std::exchange(slowest, stride) > stride)
      return std::nullopt;
  double reach = 0;
  for (AxisId axis : nest.allAxes())
    reach += std::abs(view.strideOf(axis)) * bytesOf(view.type) *
             ((nest[axis].isParallel() ? tiling.spanOf(axis) : nest[axis].extent.typical()) - 1.0);
  if (reach > kSecondLevelBytes / 2)
    return std::nullopt;
  return static_cast<int64_t>(reach) + kLeastLead;
}

/// Items come back to an element once they have swept the axes that are faster than the first that
/// the view lacks. The size of that sweep says which cache holds it.
double CpuRegisterModel::cacheClocksPerItem(const View &view, const RegisterTiling &tiling) const {
  Extents spans = spansOf(tiling);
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
  bool isNear = footprint(nest, view) < kSecondLevelBytes || leadOf(view, tiling);
  return lines * (isNear ? rates.clocksPerNearLine : rates.clocksPerFreshLine);
}

/// Lines that are whole pages apart share a set of the first-level cache. If a tile's results read
/// more of them than it has ways, each step fetches them all again.
static double conflictingLines(const Nest &nest, const View &view, const RegisterTiling &tiling) {
  constexpr double kWays = 8;
  double lines = 1;
  for (const Dimension &dim : view.dims)
    for (auto [axis, coefficient] : dim.index.terms)
      if (double gap = 1.0 * dim.stride.typical() * coefficient * bytesOf(view.type);
          nest[axis].isParallel() && gap != 0 && std::fmod(gap, kPageBytes) == 0)
        lines *= tiling.sizeOf(axis);
  return lines > kWays ? lines : 0;
}

double CpuRegisterModel::clocks(const RegisterTiling &tiling) const {
  constexpr double kMostProducts = 160, kLatency = 4;
  auto [sums, terms, items, steps] = tiling.countsIn(general);
  double spare = vectorRegistersFor(target.lanes) - 2 - sums;
  if (spare < 0 || sums * terms > kMostProducts)
    return HUGE_VAL;
  CpuRegisterShape shape(nest, tiling);
  // Masks are made in vector registers.
  auto needsMasks = [&](const Dimension &dim) {
    return tiling.laneAxis && dim.index.uses(*tiling.laneAxis) && dim.index.terms.size() > 1;
  };
  spare -= std::ranges::any_of(inputs.front().dims, needsMasks) ? 2 : 0;
  if (inputs.size() == 2 && shape.group.elementsOf(inputs[1 - shape.streamedInput]) > spare)
    return HUGE_VAL;

  Work step{.arithmetic = sums * terms}, finish = accessesTo(nest.output, tiling, shape);
  Extents spans = spansOf(tiling);
  double cacheClocks = 0, conflicts = 0, pages = unitsTouched(output, spans, kPageBytes);
  for (const View &view : inputs) {
    Work loads = accessesTo(view, tiling, shape);
    step = {step.arithmetic + loads.arithmetic, step.accesses + loads.accesses};
    cacheClocks += cacheClocksPerItem(view, tiling);
    conflicts += inputs.size() > 1 ? conflictingLines(nest, view, tiling) : 0;
    pages += unitsTouched(view, spans, kPageBytes) / nest.volumeOf(Role::Split);
  }
  if (tiling.laneAxis && !nest[*tiling.laneAxis].isParallel())
    finish.arithmetic += sums * 2 * std::log2(tiling.lanes) * rates.operationsPerShuffle;

  double perOperation = rates.multiplySlowdown * target.lanes / target.fmaPerClock;
  double stepClocks = rates.clocksPerStep + conflicts * rates.clocksPerNearLine +
                      overlapped({step.arithmetic * perOperation,
                                  step.accesses * rates.clocksPerLoad, terms * kLatency / 2},
                                 rates.overlapNorm);
  double itemClocks = overlapped({steps * stepClocks, cacheClocks}, rates.overlapNorm) +
                      rates.clocksPerItem + pages * rates.clocksPerPage +
                      finish.arithmetic * perOperation + finish.accesses * rates.clocksPerStore;
  double shared = std::ceil(items / target.computeUnits) * itemClocks;
  return std::min(items * itemClocks, shared + rates.clocksToWake);
}

int64_t CpuRegisterModel::tasks(const RegisterTiling &tiling) const {
  // A thread takes several, so that one that is held up does not hold up the rest.
  constexpr int64_t kTasksPerThread = 16;
  return clocks(tiling) < 2 * rates.clocksToWake ? 1 : kTasksPerThread * target.computeUnits;
}

} // namespace conv
