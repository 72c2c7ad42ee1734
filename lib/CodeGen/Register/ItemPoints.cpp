#include "ItemPoints.h"

namespace conv {

ItemPoints::ItemPoints(Kernel &k, const RegisterTiling &tiling, const ItemOrder &order)
    : k(k), nest(k.nest), tiling(tiling), order(order), outputs(offsetsOf(/*parallel=*/true)),
      terms(offsetsOf(/*parallel=*/false)),
      isPlainCopy(nest.inputs.size() == 1 && nest.volumeOf(Role::Reduction) == 1 &&
                  !nest.finishes && nest.inputs[0].type == nest.output.type) {}

std::vector<Offsets> ItemPoints::offsetsOf(bool parallel) const {
  std::vector<Offsets> points{Offsets(nest.axes.size(), 0)};
  for (AxisId axis : nest.allAxes()) {
    if (nest[axis].isParallel() != parallel)
      continue;
    std::vector<Offsets> longer;
    for (Offsets point : points)
      for (int64_t i = 0; i < tiling.sizeOf(axis); ++i) {
        point[axis.index] = i * tiling.unitOf(axis);
        longer.push_back(point);
      }
    points = longer;
  }
  return points;
}

Offsets ItemPoints::joined(Offsets first, const Offsets &second) {
  std::ranges::transform(first, second, first.begin(), std::plus{});
  return first;
}

Point ItemPoints::stepOrigin(Point point, Index step) const {
  const Walk &steps = order.steps;
  for (size_t digit = steps.axes.size(); digit-- > 0;) {
    AxisId axis = steps.axes[digit];
    point[axis] = (digit == 0 ? step : step % steps.counts[digit]) * tiling.spanOf(axis);
    step = step / steps.counts[digit];
  }
  return point;
}

Point ItemPoints::shifted(Point point, const Offsets &offsets) const {
  for (AxisId axis : nest.allAxes())
    point[axis] = point[axis] + offsets[axis.index];
  return point;
}

Condition ItemPoints::isInNest(const Point &point, bool parallel) const {
  Condition holds;
  for (AxisId axis : nest.allAxes())
    if (nest[axis].isParallel() == parallel && nest[axis].role != Role::Derived)
      holds = holds & (point[axis] < nest[axis].extent);
  return holds;
}

Extents ItemPoints::elementAt(size_t input, const Offsets &offsets) const {
  Extents element{static_cast<int64_t>(input)};
  for (const Dimension &dim : nest.inputs[input].dims) {
    int64_t &distance = element.emplace_back();
    for (auto [axis, coefficient] : dim.index.terms)
      distance += coefficient * offsets[axis.index];
  }
  return element;
}

} // namespace conv
