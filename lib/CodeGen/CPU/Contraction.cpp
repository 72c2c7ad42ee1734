// The CPU emitter: see conv/Schedule/Cpu.h.
#include "Prefetcher.h"

namespace conv {
namespace {

/// The arrays in a thread's scratch memory, in elements. Runs are stored as whole vectors, so each
/// line has a vector to spare, which also keeps lines from sharing cache sets.
struct Scratch {
  int64_t panelColumns, panels, deepPitch, rowPitch, columnPitch;
  /// Whether the second input is packed panel by panel, which takes runs of whole vectors.
  bool isPanelled;
  int64_t second, untransposed, sums, addresses, addressCount;

  Scratch(const CpuSchedule &schedule, int64_t lanes)
      : panelColumns(schedule.panelVectors * lanes),
        panels(ceilDiv(schedule.columns.size, panelColumns)),
        deepPitch(roundUp(schedule.reduction.size, lanes) + lanes),
        rowPitch(roundUp(roundUp(schedule.rows.size, schedule.stripRows), lanes) + lanes),
        columnPitch(panels * panelColumns + lanes),
        isPanelled(!schedule.readsAlongSide[1] || schedule.columnRun % lanes == 0),
        second(deepPitch * (schedule.readsAlongSide[0] ? rowPitch : schedule.stripRows)),
        untransposed(second + deepPitch * columnPitch), sums(untransposed + lanes * deepPitch),
        addresses(sums + rowPitch * columnPitch), addressCount(panels * schedule.reduction.size) {}

  int64_t bytes() const {
    return addresses * int64_t{sizeof(float)} + Prefetcher::bytesFor(addressCount);
  }
};

class CpuEmitter {
public:
  CpuEmitter(Kernel &k, const CpuSchedule &schedule)
      : k(k), schedule(schedule), lanes(k.target.lanes), scratch(schedule, lanes),
        vector(k.vectorOf(k.nest.sumType(), lanes)), walker(k, schedule, k.block),
        task(walker.task),
        prefetcher(k, schedule, scratchAt(scratch.addresses), scratch.addressCount) {}

  void emit() {
    // A task with nothing to sum still takes one empty step, to store its zeros.
    Index end = Index::max(task.endStep, task.firstStep + 1);
    k.loop(task.firstStep, end, 1, {}, [&](Index current, const Values &) {
      step = current;
      depth = walker.depthOf(step);
      packSecond();
      if (schedule.readsAlongSide[0])
        pack(0, 0, depth, [&](Index deep, Index row) { return firstAt(row, deep); });
      k.loop(strips(), [&](Index strip) {
        Condition isLastStep = step + 1 == end;
        prefetcher.planStrip(walker, step, isLastStep, strip);
        multiplyStrip(strip * schedule.stripRows);
        k.when(isLastStep, [&] { storeStrip(strip * schedule.stripRows); });
      });
      return Values();
    });
  }

private:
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

  /// Packs `count` lines from `first` on. `destination` gets a line's number and a place in it.
  void pack(size_t input, Index first, Index count,
            llvm::function_ref<Value(Index, Index)> destination) {
    const View &view = k.nest.inputs[input];
    walker.forEachInput(input, step, first, count,
                        [&](const Point &point, const Lanes &which, Index line, Index place) {
                          Value loaded = k.widen(k.loadLanes(view, point, which), view.type);
                          k.store(destination(line, place), loaded);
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
      return pack(1, 0, depth, [&](Index deep, Index column) { return secondAt(column, deep); });
    auto untransposedAt = [&](Index line, Index deep) {
      return scratchAt(line * scratch.deepPitch + deep + scratch.untransposed);
    };
    k.loop(ceilDiv(schedule.columns.size, lanes), [&](Index group) {
      pack(1, group * lanes, lanes, untransposedAt);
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
  Values multiplyPanel(Index strip, Index panel) {
    int64_t vectors = schedule.panelVectors;
    Values zeros(schedule.stripRows * vectors, k.zero(vector));
    return k.loop(0, depth, 1, zeros, [&](Index deep, Values sums) {
      prefetcher.prefetch(panel * schedule.reduction.size + deep);
      Value line = secondAt(panel * scratch.panelColumns, deep);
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

  void multiplyStrip(Index strip) {
    if (!schedule.readsAlongSide[0])
      pack(0, strip, schedule.stripRows, [&](Index row, Index deep) { return firstAt(row, deep); });
    k.loop(scratch.panels, [&](Index panel) {
      Index column = panel * scratch.panelColumns;
      Values sums = multiplyPanel(strip, panel), places;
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
  }

  void storeStrip(Index strip) {
    walker.forEachOutput(strip, [&](const Point &point, Lanes which, Index row, Index column) {
      which.width = which.axis ? lanes : 1;
      Value sums = k.load(sumsAt(strip, row, column), k.vectorOf(k.nest.sumType(), which.width));
      k.storeLanes(point, which, k.finishLanes(point, which, sums));
    });
  }

  Kernel &k;
  const CpuSchedule &schedule;
  int64_t lanes;
  Scratch scratch;
  mlir::VectorType vector;
  TaskWalker walker;
  const Task &task;
  Prefetcher prefetcher;
  /// The step being emitted, and the positions in it.
  Index step, depth;
};

} // namespace

Launch emitCpuContraction(const KernelRequest &request, const Tile &tile) {
  CpuSchedule schedule(request.step.nest, tile, request.target);
  Launch launch{.blocks = schedule.tasks(request.step.nest),
                .localBytes = Scratch(schedule, request.target.lanes).bytes()};
  Kernel k(request, launch);
  CpuEmitter(k, schedule).emit();
  return launch;
}

} // namespace conv
