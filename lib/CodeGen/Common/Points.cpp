#include "conv/CodeGen/Kernel.h"

namespace conv {

Index Point::evaluate(const Linear &linear) const {
  Index sum = linear.constant;
  for (auto [axis, coefficient] : linear.terms)
    sum = sum + (*this)[axis] * coefficient;
  return sum;
}

Index Point::offsetIn(const View &view) const {
  Index sum = view.startOffset();
  for (size_t axis = 0; axis < indices.size(); ++axis)
    sum = sum + indices[axis] * view.strideOf(AxisId{axis});
  return sum;
}

/// What digit `digit` of `walk` counts up to in the phase of `point`.
static Index countOf(const Nest &nest, const Walk &walk, size_t digit, const Point &point) {
  std::optional<AxisId> limit = nest[walk.axes[digit]].limit;
  bool isPadded = walk.counts[digit] != nest[walk.axes[digit]].extent;
  return limit && !isPadded ? Index::max(point[*limit], 0) : walk.counts[digit];
}

Index Kernel::lengthOf(const Walk &walk, const Point &point) {
  Index length = 1;
  for (size_t digit = 0; digit < walk.axes.size(); ++digit)
    length = length * countOf(nest, walk, digit, point);
  return length;
}

Point Kernel::placed(Point point, const Walk &walk, Index number, int64_t run) {
  for (size_t digit = walk.axes.size(); digit-- > 0; run = 1) {
    AxisId axis = walk.axes[digit];
    Index count = countOf(nest, walk, digit, point), values = Index::max(count / run, 1);
    // The outermost digit does not wrap, so positions past the end are invalid.
    point[axis] = (digit == 0 ? number : number % values) * run;
    if (digit > 0)
      number = number / values;
    point.isValid =
        point.isValid &
        (point[axis] < (digit == 0 ? Index::min(count, nest[axis].extent) : nest[axis].extent));
  }
  return point;
}

void Kernel::derive(Point &point) {
  for (AxisId axis : nest.axesOf(Role::Repeat))
    point[axis] = {*this, turn, nest.rangeOf(axis)};
  for (AxisId axis : nest.axesOf(Role::Derived))
    point[axis] = point.evaluate(nest[axis].numerator) / nest[axis].divisor;
}

Task Kernel::taskOf(const Tiling &tiling, Index number) {
  Task task{Point(nest)};
  auto take = [&](const Size &count) {
    Index digit = number % count;
    number = number / count;
    return digit;
  };
  auto takeAxes = [&](Role role) {
    for (AxisId axis : nest.axesOf(role))
      task.point[axis] = take(nest[axis].extent);
  };
  // Tasks that run together share a tile of the longer side, which is thus read from memory once.
  // Phases go last, since their work differs and must be dealt out evenly.
  size_t shorter = tiling.shorterInput();
  task.tile.at(shorter) = take(tiling.sideOf(shorter).tiles());
  takeAxes(Role::Batch);
  task.tile.at(1 - shorter) = take(tiling.sideOf(1 - shorter).tiles());
  takeAxes(Role::Split);
  takeAxes(Role::Phase);
  derive(task.point);

  int64_t depth = tiling.reduction.size;
  Size parts = nest.volumeOf(Role::Split);
  task.endStep = (lengthOf(tiling.reduction, task.point) + (depth - 1)) / depth;
  for (AxisId part : nest.axesOf(Role::Split)) {
    Index share = (task.endStep + (parts - 1)) / parts;
    task.firstStep = task.point[part] * share;
    task.endStep = Index::min(task.firstStep + share, task.endStep);
  }
  return task;
}

} // namespace conv
