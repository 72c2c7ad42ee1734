#include "conv/Plan/Walk.h"

#include <numeric>

namespace conv {

Walk Walk::through(const Nest &nest, std::vector<AxisId> axes, const View &guide) {
  std::ranges::stable_sort(axes, std::greater{}, [&](AxisId axis) {
    int64_t stride = std::abs(guide.strideOf(axis).typical());
    bool isIdle = stride == 0 || nest[axis].extent == 1;
    return std::pair(isIdle ? kSaturated : stride, -nest[axis].extent.typical());
  });
  Walk walk{std::move(axes), {}};
  for (AxisId axis : walk.axes)
    walk.counts.push_back(nest[axis].extent);
  return walk;
}

std::optional<AxisId> contiguousAxis(const Nest &nest, const View &view) {
  std::optional<AxisId> best;
  for (AxisId axis : nest.allAxes())
    if (view.strideOf(axis) == 1 && nest[axis].role != Role::Repeat && nest[axis].extent != 1 &&
        (!best || nest[axis].extent.typical() > nest[*best].extent.typical()))
      best = axis;
  return best;
}

Walk reductionWalk(const Nest &nest) {
  std::vector<AxisId> axes = nest.axesOf(Role::Reduction);
  auto contiguousRun = [&](const View &view) {
    std::optional<AxisId> axis = contiguousAxis(nest, view);
    return axis && nest[*axis].role == Role::Reduction ? nest[*axis].extent.typical() : 0;
  };
  return Walk::through(nest, axes, *std::ranges::max_element(nest.inputs, {}, contiguousRun));
}

/// The greatest common divisor of `divisor` and what `index` adds beside the axis `moving`.
static int64_t divisorOfRest(int64_t divisor, const Linear &index, AxisId moving) {
  for (auto [axis, coefficient] : index.terms)
    divisor = axis == moving ? divisor : std::gcd(divisor, coefficient);
  return std::gcd(divisor, index.constant);
}

static int64_t commonDivisor(const Size &a, const Size &b) {
  return std::gcd(a.knownDivisor(), b.knownDivisor());
}

int64_t runWidth(const Nest &nest, const View &view, const Walk &walk, int64_t most) {
  Size span = 1;
  std::vector<AxisId> outside = nest.allAxes();
  for (size_t digit = walk.axes.size(); digit-- > 0;) {
    AxisId axis = walk.axes[digit];
    if (view.strideOf(axis) != span || nest[axis].limit)
      break;
    Size betweenEdges = nest[axis].extent;
    bool hasEdge = walk.counts[digit] != betweenEdges;
    if (hasEdge)
      betweenEdges = commonDivisor(walk.counts[digit], betweenEdges);
    for (const Dimension &dim : view.dims) {
      if (!dim.index.uses(axis) || nest.rangeOf(dim.index).isWithin(dim.extent))
        continue;
      hasEdge = true;
      betweenEdges = dim.index.coefficient(axis) != 1
                         ? 1
                         : divisorOfRest(commonDivisor(betweenEdges, dim.extent), dim.index, axis);
    }
    span *= betweenEdges;
    if (betweenEdges != 1)
      std::erase(outside, axis);
    if (hasEdge)
      break;
  }
  int64_t width = std::gcd(std::gcd(most, view.alignment / bytesOf(view.type)),
                           commonDivisor(span, view.startOffset()));
  for (AxisId axis : outside)
    width = commonDivisor(width, view.strideOf(axis));
  return width;
}

double footprint(const Nest &nest, const View &view) {
  double elements = 1, reach = 1;
  for (const Dimension &dim : view.dims) {
    double points = 1;
    for (auto [axis, coefficient] : dim.index.terms)
      points *= nest[axis].role == Role::Repeat ? 1 : nest[axis].extent.typical();
    elements *= std::min<double>(points, dim.extent.typical());
    reach += (dim.extent - 1.0) * std::abs(dim.stride.typical());
  }
  return std::min(elements, reach) * bytesOf(view.type);
}

} // namespace conv
