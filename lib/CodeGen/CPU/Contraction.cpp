// The CPU emitter: see conv/Schedule/Cpu.h.
#include "conv/CodeGen/Kernel.h"
#include "conv/Schedule/Cpu.h"

namespace conv {
namespace {

/// The arrays in a thread's scratch memory, in elements. Runs are stored as whole vectors, so each
/// line has a vector to spare, which also keeps lines from sharing cache sets.
struct Scratch {
  int64_t panelColumns, panels, deepPitch, rowPitch, columnPitch;
  /// Whether the second input is packed panel by panel, which takes runs of whole vectors.
  bool isPanelled;
  int64_t first = 0, second, untransposed, sums, size;

  Scratch(const CpuSchedule &schedule, int64_t lanes)
      : panelColumns(schedule.panelVectors * lanes),
        panels(ceilDiv(schedule.columns.size, panelColumns)),
        deepPitch(roundUp(schedule.reduction.size, lanes) + lanes),
        rowPitch(roundUp(roundUp(schedule.rows.size, schedule.stripRows), lanes) + lanes),
        columnPitch(panels * panelColumns + lanes),
        isPanelled(!schedule.readsAlongSide[1] || schedule.columnRun % lanes == 0),
        second(deepPitch * (schedule.readsAlongSide[0] ? rowPitch : schedule.stripRows)),
        untransposed(second + deepPitch * columnPitch), sums(untransposed + lanes * deepPitch),
        size(sums + rowPitch * columnPitch) {}
};

class CpuEmitter {
public:
  CpuEmitter(Kernel &k, const CpuSchedule &schedule)
      : k(k), schedule(schedule), lanes(k.target.lanes), scratch(schedule, lanes),
        vector(k.vectorOf(k.nest.sumType(), lanes)), task(k.taskOf(schedule, k.block)) {}

  void emit() {
    // A task with nothing to sum still takes one empty step, to store its zeros.
    Index end = Index::max(task.endStep, task.firstStep + 1);
    k.loop(task.firstStep, end, 1, {}, [&](Index current, const Values &) {
      step = current;
      Index left = k.lengthOf(schedule.reduction, task.point) - step * schedule.reduction.size;
      depth = Index::max(Index::min(left, schedule.reduction.size), 0);
      packSecond();
      if (schedule.readsAlongSide[0])
        packAlongSide(0, schedule.rowRun,
                      [&](Index row, Index deep) { return firstAt(row, deep); });
      k.loop(strips(),
             [&](Index strip) { multiplyStrip(strip * schedule.stripRows, step + 1 == end); });
      return Values();
    });
  }

private:
  using Destination = llvm::function_ref<Value(Index, Index)>;

  Index strips() const {
    Index left = Index(schedule.rows.length()) - task.tile[0] * schedule.rows.size;
    return (Index::min(left, schedule.rows.size) + (schedule.stripRows - 1)) / schedule.stripRows;
  }

  Value scratchAt(Index offset) { return k.advance(k.local, offset, sizeof(float)); }
  /// Where rows are packed strip by strip, `row` counts from the strip's first.
  Value firstAt(Index row, Index deep) {
    return scratchAt(schedule.readsAlongSide[0] ? deep * scratch.rowPitch + row
                                                : row * scratch.deepPitch + deep);
  }
  Value secondAt(Index column, Index deep) {
    if (!scratch.isPanelled)
      return scratchAt(deep * scratch.columnPitch + column + scratch.second);
    Index panel = column / scratch.panelColumns * (scratch.deepPitch * scratch.panelColumns);
    return scratchAt(panel + column % scratch.panelColumns + deep * scratch.panelColumns +
                     scratch.second);
  }
  /// With one step, a strip is stored as soon as it is summed, and all strips share a place.
  Value sumsAt(Index strip, Index row, Index column) {
    Index line = schedule.reduction.tiles() > 1 ? strip + row : row;
    return scratchAt(line * scratch.columnPitch + column + scratch.sums);
  }

  /// Calls `visit` with each vector of the first `count` positions of a tile of `walk`, and with
  /// its place in the tile.
  void forEachVector(const Point &line, const TiledWalk &walk, Index tile, int64_t run, Index count,
                     llvm::function_ref<void(const Point &, const Lanes &, Index)> visit) {
    AxisId axis = walk.inner();
    k.loop(count / run, [&](Index number) {
      Point start = k.placed(line, walk, tile * (walk.size / run) + number, run);
      k.loop(ceilDiv(run, lanes), [&](Index piece) {
        Point point = start;
        point[axis] = start[axis] + piece * lanes;
        Index left =
            Index::min(Index(run) - piece * lanes, Index(k.nest[axis].extent) - point[axis]);
        visit(point, {run > 1 ? std::optional(axis) : std::nullopt, lanes, left},
              number * run + piece * lanes);
      });
    });
  }

  Value loadWide(size_t input, const Point &point, const Lanes &which) {
    const View &view = k.nest.inputs[input];
    return k.widen(k.loadLanes(view, point, which), view.type);
  }

  void packAlongSide(size_t input, int64_t run, Destination destination) {
    const TiledWalk &side = schedule.sideOf(input);
    k.loop(depth, [&](Index deep) {
      Point line = k.placed(task.point, schedule.reduction, step * schedule.reduction.size + deep);
      forEachVector(line, side, task.tile.at(input), run, side.size,
                    [&](const Point &point, const Lanes &which, Index along) {
                      Value loaded = loadWide(input, point, which);
                      k.store(destination(along, deep), loaded);
                    });
    });
  }

  /// Packs `count` positions of the input's side, from `first` on, each as one line.
  void packAlongReduction(size_t input, Index first, int64_t count, Destination destination) {
    const TiledWalk &side = schedule.sideOf(input);
    k.loop(count, [&](Index along) {
      Point line = k.placed(task.point, side, task.tile.at(input) * side.size + first + along);
      forEachVector(line, schedule.reduction, step, schedule.reductionRun, depth,
                    [&](const Point &point, const Lanes &which, Index deep) {
                      Value loaded = loadWide(input, point, which);
                      k.store(destination(along, deep), loaded);
                    });
    });
  }

  /// Each round interleaves the first half of the vectors with the second.
  Values transposed(Values square) {
    for (int64_t round = 1; round < lanes; round *= 2) {
      Values zipped;
      for (int64_t i = 0; i < lanes; ++i)
        zipped.push_back(k.zip(square[i / 2], square[(i + lanes) / 2], i % 2 * lanes / 2, lanes));
      square = zipped;
    }
    return square;
  }

  void packSecond() {
    if (schedule.readsAlongSide[1])
      return packAlongSide(1, schedule.columnRun,
                           [&](Index column, Index deep) { return secondAt(column, deep); });
    auto untransposedAt = [&](Index line, Index deep) {
      return scratchAt(line * scratch.deepPitch + deep + scratch.untransposed);
    };
    k.loop(ceilDiv(schedule.columns.size, lanes), [&](Index group) {
      packAlongReduction(1, group * lanes, lanes, untransposedAt);
      k.loop((depth + (lanes - 1)) / lanes, [&](Index square) {
        Values lines;
        for (int64_t line = 0; line < lanes; ++line)
          lines.push_back(k.load(untransposedAt(line, square * lanes), vector));
        lines = transposed(lines);
        for (int64_t line = 0; line < lanes; ++line)
          k.store(secondAt(group * lanes, square * lanes + line), lines[line]);
      });
    });
  }

  /// The register tile: this step's sums for a strip of rows and a panel of columns.
  Values multiplyPanel(Index strip, Index column) {
    int64_t vectors = schedule.panelVectors;
    Values zeros(schedule.stripRows * vectors, k.zero(vector));
    return k.loop(0, depth, 1, zeros, [&](Index deep, Values sums) {
      Value line = secondAt(column, deep);
      Values columns;
      for (int64_t j = 0; j < vectors; ++j)
        columns.push_back(k.load(k.advance(line, j * lanes, sizeof(float)), vector));
      for (int64_t i = 0; i < schedule.stripRows; ++i) {
        Value pointer = firstAt(schedule.readsAlongSide[0] ? strip + i : i, deep);
        Value row = k.splat(k.load(pointer, vector.getElementType()), lanes);
        for (int64_t j = 0; j < vectors; ++j)
          sums[i * vectors + j] = k.multiplyAdd(row, columns[j], sums[i * vectors + j]);
      }
      return sums;
    });
  }

  void multiplyStrip(Index strip, Condition isLastStep) {
    if (!schedule.readsAlongSide[0])
      packAlongReduction(0, strip, schedule.stripRows,
                         [&](Index row, Index deep) { return firstAt(row, deep); });
    k.loop(scratch.panels, [&](Index panel) {
      Index column = panel * scratch.panelColumns;
      Values sums = multiplyPanel(strip, column), places;
      for (int64_t i = 0; i < std::ssize(sums); ++i)
        places.push_back(
            sumsAt(strip, i / schedule.panelVectors, column + i % schedule.panelVectors * lanes));
      Values totals = k.branch(
          task.firstStep < step,
          [&] {
            Values added;
            for (auto [sum, place] : llvm::zip(sums, places))
              added.push_back(k.add(sum, k.load(place, vector)));
            return added;
          },
          [&] { return sums; });
      for (auto [total, place] : llvm::zip(totals, places))
        k.store(place, total);
    });
    k.when(isLastStep, [&] { storeStrip(strip); });
  }

  void storeStrip(Index strip) {
    k.loop(Index::min(Index(schedule.rows.size) - strip, schedule.stripRows), [&](Index row) {
      Point line =
          k.placed(task.point, schedule.rows, task.tile[0] * schedule.rows.size + strip + row);
      forEachVector(line, schedule.columns, task.tile[1], schedule.columnRun, schedule.columns.size,
                    [&](const Point &point, Lanes which, Index column) {
                      which.width = which.axis ? lanes : 1;
                      Value sums = k.load(sumsAt(strip, row, column),
                                          k.vectorOf(k.nest.sumType(), which.width));
                      k.storeLanes(point, which, k.finishLanes(point, which, sums));
                    });
    });
  }

  Kernel &k;
  const CpuSchedule &schedule;
  int64_t lanes;
  Scratch scratch;
  mlir::VectorType vector;
  Task task;
  /// The step being emitted, and the positions in it.
  Index step, depth;
};

} // namespace

Launch emitCpuContraction(const KernelRequest &request, const Tile &tile) {
  CpuSchedule schedule(request.step.nest, tile, request.target);
  Launch launch{.blocks = schedule.tasks(request.step.nest),
                .localBytes =
                    Scratch(schedule, request.target.lanes).size * int64_t{sizeof(float)}};
  Kernel k(request, launch);
  CpuEmitter(k, schedule).emit();
  return launch;
}

} // namespace conv
