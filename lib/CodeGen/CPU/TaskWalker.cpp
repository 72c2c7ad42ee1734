#include "TaskWalker.h"

namespace conv {

Point movedAlong(Point point, const Walk &walk, const Point &other) {
  for (AxisId axis : walk.axes)
    point[axis] = other[axis];
  point.isValid = point.isValid & other.isValid;
  return point;
}

Index TaskWalker::depthOf(Index step) const {
  Index left = k.lengthOf(schedule.reduction, task.point) - step * schedule.reduction.size;
  return Index::max(Index::min(left, schedule.reduction.size), 0);
}

Point TaskWalker::onSide(size_t input, Index place) const {
  const TiledWalk &side = schedule.sideOf(input);
  return k.placed(task.point, side, task.tile.at(input) * side.size + place);
}

Index TaskWalker::stretchesIn(size_t input, Index step) const {
  int64_t stretch = schedule.stretches.at(input);
  return (depthOf(step) + (stretch - 1)) / stretch;
}

TaskWalker::Stretch TaskWalker::stretchAt(size_t input, Index step, Index number) const {
  const TiledWalk &walk = schedule.reduction;
  int64_t run = schedule.reductionRun;
  Point start = k.placed(task.point, walk, step * (walk.size / run) + number, run);
  if (schedule.stretches.at(input) > run)
    return {start, 0, depthOf(step)};
  Index left = Index(k.nest[walk.inner()].extent) - start[walk.inner()];
  return {start, number * run, Index::min(left, run)};
}

std::pair<Point, Lanes> TaskWalker::vectorAt(Point start, AxisId axis, int64_t run,
                                             Index place) const {
  start[axis] = start[axis] + place;
  Index left = Index::min(Index(run) - place, Index(k.nest[axis].extent) - start[axis]);
  return {start, {run > 1 ? std::optional(axis) : std::nullopt, k.target.lanes, left}};
}

std::pair<Point, Lanes> TaskWalker::vectorOfColumns(Index place) const {
  const TiledWalk &walk = schedule.columns;
  int64_t run = schedule.columnRun;
  Point start = k.placed(task.point, walk, task.tile[1] * (walk.size / run) + place / run, run);
  return vectorAt(start, walk.inner(), run, place % run);
}

void TaskWalker::forEachVector(const Point &start, AxisId axis, int64_t run, Index line,
                               Index number, Visit visit) const {
  // Unrolled, the vectors share their checks, and only the last of a run needs a mask.
  constexpr int64_t kUnrolled = 4;
  int64_t lanes = k.target.lanes, group = kUnrolled * lanes;
  auto visitGroup = [&](Index first, int64_t length) {
    for (int64_t offset = 0; offset < length; offset += lanes) {
      auto [point, which] = vectorAt(start, axis, run, first + offset);
      visit(point, which, line, number * run + first + offset);
    }
  };
  k.loop(run / group, [&](Index groups) { visitGroup(groups * group, group); });
  visitGroup(run / group * group, run % group);
}

void TaskWalker::forEachRaggedVector(
    size_t input, llvm::function_ref<void(const Point &, const Lanes &, Index)> visit) const {
  const TiledWalk &side = schedule.sideOf(input);
  Walk rows = side;
  rows.axes.pop_back();
  rows.counts.pop_back();
  int64_t lanes = k.target.lanes;
  const Size &width = side.counts.back();
  Index begin = task.tile.at(input) * side.size, end = Index::min(begin + side.size, side.length());
  k.loop(begin / width, (end + (width - 1)) / width, 1, {}, [&](Index row, const Values &) {
    Point point = k.placed(task.point, rows, row);
    Index start = row * width, last = Index::min(end - start, width);
    return k.loop(Index::max(begin - start, 0), last, lanes, {}, [&](Index pixel, const Values &) {
      point[side.inner()] = pixel;
      Index count = Index::min(last - pixel, lanes).knownIn({1, lanes});
      visit(point, {side.inner(), lanes, count},
            (start + pixel - begin).knownIn({0, side.size - 1}));
      return Values();
    });
  });
}

Index TaskWalker::runsIn(size_t input, int64_t run) const {
  const TiledWalk &side = schedule.sideOf(input);
  int64_t runs = side.size / run;
  if (side.length().isConstant())
    return runs;
  return Index::min(Index(ceilDiv(side.length(), run)) - task.tile.at(input) * runs, runs);
}

void TaskWalker::forEachInputRun(size_t input, int64_t run, Index step, Index first, Index count,
                                 VisitRun visit) const {
  bool isAlongSide = schedule.readsAlongSide.at(input);
  const TiledWalk &across = schedule.acrossLines(input), &along = schedule.alongLines(input);
  int64_t unit = schedule.runOf(input);
  Index side = task.tile.at(input), tile = isAlongSide ? side : step;
  Index runs = isAlongSide || run > unit ? along.size / run : depthOf(step) / run;
  auto onLine = [&](const Point &point, Index number) {
    return k.placed(point, across, (isAlongSide ? step : side) * across.size + first + number);
  };
  auto onRun = [&](const Point &point, Index place) {
    return k.placed(point, along, tile * (along.size / unit) + place, unit);
  };
  // Finding a short run in a row of unknown length takes longer than copying it.
  if (isAlongSide && !along.counts.back().isConstant())
    return k.loop(runsIn(input, run), [&](Index place) {
      Point start = onRun(task.point, place);
      k.loop(count, [&](Index number) { visit(onLine(start, number), number, place); });
    });
  k.loop(count, [&](Index number) {
    Point line = onLine(task.point, number);
    k.loop(runs, [&](Index place) { visit(onRun(line, place), number, place); });
  });
}

void TaskWalker::forEachInput(size_t input, Index step, Index first, Index count,
                              Visit visit) const {
  if (schedule.readsAlongSide.at(input) && schedule.isRagged.at(input))
    return forEachRaggedVector(input, [&](const Point &start, const Lanes &which, Index place) {
      const TiledWalk &deep = schedule.reduction;
      k.loop(count, [&](Index line) {
        visit(k.placed(start, deep, step * deep.size + first + line), which, line, place);
      });
    });
  int64_t run = schedule.runOf(input);
  forEachInputRun(input, run, step, first, count, [&](const Point &start, Index line, Index place) {
    forEachVector(start, schedule.alongLines(input).inner(), run, line, place, visit);
  });
}

void TaskWalker::forEachOutputRun(Index first, VisitRun visit) const {
  int64_t run = schedule.columnRun, runs = schedule.columns.size / run;
  k.loop(Index::min(Index(schedule.rows.size) - first, schedule.stripRows), [&](Index row) {
    Point line = onSide(0, first + row);
    k.loop(runsIn(1, run), [&](Index place) {
      visit(k.placed(line, schedule.columns, task.tile[1] * runs + place, run), row, place);
    });
  });
}

void TaskWalker::forEachOutput(Index first, Visit visit) const {
  if (schedule.isRagged[1])
    return forEachRaggedVector(1, [&](const Point &start, const Lanes &which, Index place) {
      k.loop(Index::min(Index(schedule.rows.size) - first, schedule.stripRows), [&](Index row) {
        visit(movedAlong(start, schedule.rows, onSide(0, first + row)), which, row, place);
      });
    });
  forEachOutputRun(first, [&](const Point &start, Index row, Index place) {
    forEachVector(start, schedule.columns.inner(), schedule.columnRun, row, place, visit);
  });
}

} // namespace conv
