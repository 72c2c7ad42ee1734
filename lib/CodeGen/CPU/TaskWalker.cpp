#include "TaskWalker.h"

namespace conv {

Index TaskWalker::depthOf(Index step) const {
  Index left = k.lengthOf(schedule.reduction, task.point) - step * schedule.reduction.size;
  return Index::max(Index::min(left, schedule.reduction.size), 0);
}

void TaskWalker::forEachVector(const Point &line, Index number, const TiledWalk &walk, Index tile,
                               int64_t run, Index length, Visit visit) const {
  AxisId axis = walk.inner();
  int64_t lanes = k.target.lanes;
  k.loop(length / run, [&](Index runs) {
    Point start = k.placed(line, walk, tile * (walk.size / run) + runs, run);
    k.loop(ceilDiv(run, lanes), [&](Index piece) {
      Point point = start;
      point[axis] = start[axis] + piece * lanes;
      Index left = Index::min(Index(run) - piece * lanes, Index(k.nest[axis].extent) - point[axis]);
      visit(point, {run > 1 ? std::optional(axis) : std::nullopt, lanes, left}, number,
            runs * run + piece * lanes);
    });
  });
}

void TaskWalker::forEachInput(size_t input, Index step, Index first, Index count,
                              Visit visit) const {
  bool isAlongSide = schedule.readsAlongSide.at(input);
  const TiledWalk &across = schedule.acrossLines(input), &along = schedule.alongLines(input);
  Index side = task.tile.at(input), length = isAlongSide ? along.size : depthOf(step);
  k.loop(count, [&](Index number) {
    Point line =
        k.placed(task.point, across, (isAlongSide ? step : side) * across.size + first + number);
    forEachVector(line, number, along, isAlongSide ? side : step, schedule.runOf(input), length,
                  visit);
  });
}

void TaskWalker::forEachOutput(Index first, Visit visit) const {
  const TiledWalk &rows = schedule.rows, &columns = schedule.columns;
  k.loop(Index::min(Index(rows.size) - first, schedule.stripRows), [&](Index row) {
    Point line = k.placed(task.point, rows, task.tile[0] * rows.size + first + row);
    forEachVector(line, row, columns, task.tile[1], schedule.columnRun, columns.size, visit);
  });
}

} // namespace conv
