#include "Packer.h"

#include "Transpose.h"
#include "Words.h"

namespace conv {

Scratch::Scratch(const CpuSchedule &schedule, int64_t lanes)
    : panelColumns(schedule.panelVectors * lanes),
      panels(ceilDiv(schedule.columns.size, panelColumns)),
      deepPitch(roundUp(schedule.wordsPerStep(), lanes) + lanes),
      rowPitch(roundUp(roundUp(schedule.rows.size, schedule.stripRows), lanes) + lanes),
      columnPitch(panels * panelColumns + lanes),
      second(deepPitch * (schedule.readsAlongSide[0] ? rowPitch : schedule.stripRows)),
      untransposed(second + deepPitch * columnPitch), zeros(untransposed + lanes * deepPitch),
      starts(zeros + deepPitch), sums(starts + columnPitch),
      addresses(sums + rowPitch * columnPitch), addressCount(panels * schedule.wordsPerStep()) {}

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

Value Packer::asWords(Value stored, ElementType type) {
  return schedule.perWord == 1 ? k.widen(stored, type) : k.reinterpret(stored, vector);
}

void Packer::packAlongDepth(size_t input, Index step, Index first, Index count,
                            Destination destination) {
  const View &view = k.nest.inputs[input];
  auto elementAt = [&](Index line, Index deep) {
    return k.advance(destination(line, 0), deep, bytesOf(view.type));
  };
  walker.forEachInput(input, step, first, count,
                      [&](const Point &point, const Lanes &which, Index line, Index deep) {
                        Value loaded = k.loadLanes(view, point, which);
                        if (schedule.perWord > 1)
                          return k.store(elementAt(line, deep), loaded);
                        loaded = k.widen(loaded, view.type);
                        k.store(destination(line, deep), loaded);
                      });
  // The last word may be a part of one.
  if (schedule.perWord > 1)
    k.loop(count, [&](Index line) {
      k.store(elementAt(line, walker.depthOf(step)), k.zero(vector.getElementType()));
    });
}

void Packer::packAlongSide(size_t input, Index step, Destination destination) {
  const View &view = k.nest.inputs[input];
  walker.forEachInput(
      input, step, 0, walker.depthOf(step),
      [&](const Point &point, const Lanes &which, Index deep, Index place) {
        Value loaded = k.loadLanes(view, point, which);
        Value word = destination(place, deep / schedule.perWord);
        k.store(word, schedule.perWord == 1
                          ? k.widen(loaded, view.type)
                          : withElements(k, k.load(word, vector), loaded, deep % schedule.perWord));
      });
}

void Packer::sumExcess(Index step) {
  // A panel at a time, since each sum waits for the one before.
  k.loop(scratch.panels, [&](Index panel) {
    Index column = panel * scratch.panelColumns;
    Values zeros(schedule.panelVectors, k.zero(vector));
    Values excess =
        k.loop(0, wordsIn(walker.depthOf(step)), 1, zeros, [&](Index deep, Values sums) {
          for (int64_t j = 0; j < schedule.panelVectors; ++j) {
            Value words =
                k.load(k.advance(secondAt(column, deep), j * lanes, sizeof(float)), vector);
            sums[j] = addDotProducts(k, zeros[j], words, sums[j]);
          }
          return sums;
        });
    for (int64_t j = 0; j < schedule.panelVectors; ++j)
      k.store(scratchAt(column + (j * lanes + scratch.starts)), negated(k, excess[j]));
  });
}

Value Packer::startOfSums(Index column) {
  return hasExcess() ? k.load(scratchAt(column + scratch.starts), vector) : k.zero(vector);
}

void Packer::storeTransposed(const Values &lines, Index column, Index deep) {
  for (auto [offset, line] : llvm::enumerate(transposed(k, lines)))
    k.store(secondAt(column, deep + static_cast<int64_t>(offset)), line);
}

void Packer::transposeStretches(Index step, Index column) {
  ElementType type = k.nest.inputs[1].type;
  int64_t longest = schedule.stretches[1], side = lanes * schedule.perWord;
  k.loop(walker.stretchesIn(1, step), [&](Index number) {
    TaskWalker::Stretch stretch = walker.stretchAt(1, step, number);
    Values starts;
    for (int64_t line = 0; line < lanes; ++line)
      starts.push_back(inPlace(1, walker.onSide(1, column + line), stretch));
    k.loop(ceilDiv(longest, side), [&](Index square) {
      Value mask = k.lanesWithin(stretch.length - square * side - 1, -1, longest, side);
      Values lines;
      for (Value start : starts) {
        Value pointer = k.advance(start, square * side, bytesOf(type));
        lines.push_back(asWords(k.Code::loadLanes(pointer, k.vectorOf(type, side), 1, mask), type));
      }
      storeTransposed(lines, column, stretch.place / schedule.perWord + square * lanes);
    });
  });
}

void Packer::packAndTranspose(Index step, Index column) {
  auto untransposedAt = [&](Index line, Index deep) {
    return scratchAt(line * scratch.deepPitch + deep + scratch.untransposed);
  };
  packAlongDepth(1, step, column, lanes, untransposedAt);
  k.loop((wordsIn(walker.depthOf(step)) + (lanes - 1)) / lanes, [&](Index square) {
    Values lines;
    for (int64_t line = 0; line < lanes; ++line)
      lines.push_back(k.load(untransposedAt(line, square * lanes), vector));
    storeTransposed(lines, column, square * lanes);
  });
}

void Packer::packStep(Index step) {
  if (schedule.readsAlongSide[1])
    packAlongSide(1, step, [&](Index column, Index deep) { return secondAt(column, deep); });
  else
    k.loop(ceilDiv(schedule.columns.size, lanes), [&](Index group) {
      if (schedule.transposesStretches)
        transposeStretches(step, group * lanes);
      else
        packAndTranspose(step, group * lanes);
    });
  if (schedule.readsAlongSide[0])
    packAlongSide(0, step, [&](Index row, Index deep) { return firstAt(row, deep); });
  if (hasExcess())
    sumExcess(step);
}

void Packer::packStrip(Index step, Index strip) {
  if (!schedule.readsAlongSide[0] && !schedule.readsRowsInPlace)
    packAlongDepth(0, step, strip, schedule.stripRows,
                   [&](Index row, Index deep) { return firstAt(row, deep); });
}

} // namespace conv
