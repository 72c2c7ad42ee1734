#include "Packer.h"

#include "Transpose.h"

namespace conv {

Scratch::Scratch(const CpuSchedule &schedule, int64_t lanes)
    : panelColumns(schedule.panelVectors * lanes),
      panels(ceilDiv(schedule.columns.size, panelColumns)),
      deepPitch(roundUp(schedule.reduction.size, lanes) + lanes),
      rowPitch(roundUp(roundUp(schedule.rows.size, schedule.stripRows), lanes) + lanes),
      columnPitch(panels * panelColumns + lanes),
      second(deepPitch * (schedule.readsAlongSide[0] ? rowPitch : schedule.stripRows)),
      untransposed(second + deepPitch * columnPitch), zeros(untransposed + lanes * deepPitch),
      sums(zeros + deepPitch), addresses(sums + rowPitch * columnPitch),
      addressCount(panels * schedule.reduction.size) {}

Packer::Packer(Kernel &k, const CpuSchedule &schedule, const TaskWalker &walker)
    : scratch(schedule, k.target.lanes), k(k), schedule(schedule), walker(walker),
      lanes(k.target.lanes), vector(k.vectorOf(k.nest.sumType(), lanes)) {
  k.loop(scratch.deepPitch / lanes,
         [&](Index piece) { k.store(scratchAt(piece * lanes + scratch.zeros), k.zero(vector)); });
}

Value Packer::firstAt(Index row, Index deep) {
  return scratchAt(schedule.readsAlongSide[0] ? deep * scratch.rowPitch + row
                                              : row * scratch.deepPitch + deep);
}

Value Packer::secondAt(Index column, Index deep) {
  // Panel by panel, unless a vector might straddle two.
  if (schedule.readsAlongSide[1] && !schedule.hasWholeVectors)
    return scratchAt(deep * scratch.columnPitch + column + scratch.second);
  Index panel = column / scratch.panelColumns * (scratch.deepPitch * scratch.panelColumns);
  Value top = scratchAt(panel + column % scratch.panelColumns + scratch.second);
  return k.advance(top, deep * scratch.panelColumns, sizeof(float));
}

Value Packer::inPlace(size_t input, const Point &side, const TaskWalker::Stretch &stretch) {
  const View &view = k.nest.inputs[input];
  Point point = movedAlong(side, schedule.reduction, stretch.start);
  Condition exists = k.isInBounds(view, point, schedule.reduction.inner());
  Value pointer = k.pointerTo(view, point);
  return k.select(exists, pointer, scratchAt(scratch.zeros));
}

void Packer::pack(size_t input, Index step, Index first, Index count,
                  llvm::function_ref<Value(Index, Index)> destination) {
  const View &view = k.nest.inputs[input];
  walker.forEachInput(input, step, first, count,
                      [&](const Point &point, const Lanes &which, Index line, Index place) {
                        Value loaded = k.widen(k.loadLanes(view, point, which), view.type);
                        k.store(destination(line, place), loaded);
                      });
}

void Packer::storeTransposed(const Values &lines, Index column, Index deep) {
  for (auto [offset, line] : llvm::enumerate(transposed(k, lines)))
    k.store(secondAt(column, deep + static_cast<int64_t>(offset)), line);
}

void Packer::transposeStretches(Index step, Index column) {
  ElementType type = k.nest.inputs[1].type;
  int64_t longest = schedule.stretches[1];
  k.loop(walker.stretchesIn(1, step), [&](Index number) {
    TaskWalker::Stretch stretch = walker.stretchAt(1, step, number);
    Values starts;
    for (int64_t line = 0; line < lanes; ++line)
      starts.push_back(inPlace(1, walker.onSide(1, column + line), stretch));
    k.loop(ceilDiv(longest, lanes), [&](Index square) {
      Value mask = k.lanesWithin(stretch.length - square * lanes - 1, -1, longest, lanes);
      Values lines;
      for (Value start : starts) {
        Value pointer = k.advance(start, square * lanes, bytesOf(type));
        lines.push_back(
            k.widen(k.Code::loadLanes(pointer, k.vectorOf(type, lanes), 1, mask), type));
      }
      storeTransposed(lines, column, stretch.place + square * lanes);
    });
  });
}

void Packer::packAndTranspose(Index step, Index column) {
  auto untransposedAt = [&](Index line, Index deep) {
    return scratchAt(line * scratch.deepPitch + deep + scratch.untransposed);
  };
  pack(1, step, column, lanes, untransposedAt);
  k.loop((walker.depthOf(step) + (lanes - 1)) / lanes, [&](Index square) {
    Values lines;
    for (int64_t line = 0; line < lanes; ++line)
      lines.push_back(k.load(untransposedAt(line, square * lanes), vector));
    storeTransposed(lines, column, square * lanes);
  });
}

void Packer::packStep(Index step) {
  Index depth = walker.depthOf(step);
  if (schedule.readsAlongSide[1])
    pack(1, step, 0, depth, [&](Index deep, Index column) { return secondAt(column, deep); });
  else
    k.loop(ceilDiv(schedule.columns.size, lanes), [&](Index group) {
      if (schedule.transposesStretches)
        transposeStretches(step, group * lanes);
      else
        packAndTranspose(step, group * lanes);
    });
  if (schedule.readsAlongSide[0])
    pack(0, step, 0, depth, [&](Index deep, Index row) { return firstAt(row, deep); });
}

void Packer::packStrip(Index step, Index strip) {
  if (!schedule.readsAlongSide[0] && !schedule.readsRowsInPlace)
    pack(0, step, strip, schedule.stripRows,
         [&](Index row, Index deep) { return firstAt(row, deep); });
}

} // namespace conv
