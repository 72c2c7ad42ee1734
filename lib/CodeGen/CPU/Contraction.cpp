// The CPU emitter: see conv/Schedule/Cpu.h.
#include "Packer.h"
#include "Words.h"

namespace conv {
namespace {

class CpuEmitter {
public:
  CpuEmitter(Kernel &k, const CpuSchedule &schedule)
      : k(k), schedule(schedule), lanes(k.target.lanes),
        vector(k.vectorOf(k.nest.sumType(), lanes)), walker(k, schedule, k.block),
        task(walker.task), packer(k, schedule, walker), scratch(packer.scratch),
        prefetcher(k, schedule, packer.scratchAt(scratch.addresses), scratch.addressCount) {}

  void emit() {
    // A task with nothing to sum still takes one empty step, to store its zeros.
    Index end = Index::max(task.endStep, task.firstStep + 1);
    k.loop(task.firstStep, end, 1, {}, [&](Index current, const Values &) {
      step = current;
      isLastStep = step + 1 == end;
      packer.packStep(step);
      k.loop(strips(), [&](Index number) {
        prefetcher.planStrip(walker, step, isLastStep, number);
        multiplyStrip(number * schedule.stripRows);
      });
      return Values();
    });
  }

private:
  Index strips() const {
    Index left = Index(schedule.rows.length()) - task.tile[0] * schedule.rows.size;
    return (Index::min(left, schedule.rows.size) + (schedule.stripRows - 1)) / schedule.stripRows;
  }

  /// Tiles of a constant length are cut evenly. Of any other, the last may be nearly empty.
  Index panelsWithColumns() const {
    Size length = schedule.columns.length();
    if (length.isConstant())
      return scratch.panels;
    Index left = Index(length) - task.tile[1] * schedule.columns.size;
    return (Index::max(left, 1) + (scratch.panelColumns - 1)) / scratch.panelColumns;
  }

  /// With one step, a strip is stored as soon as it is summed, and all strips share a place.
  Value sumsAt(Index row, Index column) {
    Index line = schedule.reduction.tiles() != 1 ? strip + row : row;
    return packer.scratchAt(line * scratch.columnPitch + column + scratch.sums);
  }

  void multiplyStrip(Index first) {
    strip = first;
    packer.packStrip(step, strip);
    rows.clear();
    for (int64_t i = 0; i < schedule.stripRows; ++i) {
      Point &row = rows.emplace_back(walker.onSide(0, strip + i));
      if (schedule.rows.size % schedule.stripRows != 0)
        row.isValid = row.isValid & (strip + i < schedule.rows.size);
    }
    int64_t vectors = ceilDiv(schedule.columns.size, lanes), width = schedule.panelVectors;
    Index whole = vectors / width, wanted = panelsWithColumns();
    k.loop(Index::min(whole, wanted),
           [&](Index panel) { keep(panel, multiplyPanel(panel, width)); });
    if (vectors % width > 0)
      k.when(whole < wanted, [&] { keep(whole, multiplyPanel(whole, vectors % width)); });
    if (!schedule.storesFromRegisters)
      k.when(isLastStep, [&] { storeFromScratch(); });
  }

  /// The register tile: this step's sums for the strip and a panel that is `width` vectors wide.
  Values multiplyPanel(Index panel, int64_t width) {
    Values starts;
    for (int64_t i = 0; i < schedule.stripRows * width; ++i)
      starts.push_back(i < width ? packer.startOfSums(panel * scratch.panelColumns + i * lanes)
                                 : Value(starts[i - width]));
    if (!schedule.readsRowsInPlace)
      return accumulate(panel, 0, walker.depthOf(step), starts, [&](int64_t row, Index deep) {
        return packer.firstAt(schedule.readsAlongSide[0] ? strip + row : row, deep);
      });
    return k.loop(0, walker.stretchesIn(0, step), 1, starts, [&](Index number, const Values &sums) {
      TaskWalker::Stretch stretch = walker.stretchAt(0, step, number);
      Values lines;
      for (const Point &row : rows)
        lines.push_back(packer.inPlace(0, row, stretch));
      return accumulate(panel, stretch.place, stretch.length, sums, [&](int64_t row, Index deep) {
        return k.advance(lines[row], deep, sizeof(float));
      });
    });
  }

  /// Adds the products of `count` positions, from `first` on. `rowAt` counts words from there.
  Values accumulate(Index panel, Index first, Index count, const Values &before,
                    llvm::function_ref<Value(int64_t, Index)> rowAt) {
    int64_t width = std::ssize(before) / schedule.stripRows;
    first = first / schedule.perWord;
    return k.loop(0, packer.wordsIn(count), 1, before, [&](Index deep, Values sums) {
      prefetcher.prefetch(panel * schedule.wordsPerStep() + first + deep);
      Value line = packer.secondAt(panel * scratch.panelColumns, first + deep);
      Values columns;
      for (int64_t j = 0; j < width; ++j)
        columns.push_back(k.load(k.advance(line, j * lanes, sizeof(float)), vector));
      for (int64_t i = 0; i < schedule.stripRows; ++i) {
        Value row = k.splat(k.load(rowAt(i, deep), vector.getElementType()), lanes);
        for (int64_t j = 0; j < width; ++j)
          sums[i * width + j] = schedule.perWord == 1
                                    ? k.multiplyAdd(row, columns[j], sums[i * width + j])
                                    : addDotProducts(k, row, columns[j], sums[i * width + j]);
      }
      return sums;
    });
  }

  /// Adds the earlier steps' sums to a panel's, and stores them.
  void keep(Index panel, const Values &sums) {
    int64_t width = std::ssize(sums) / schedule.stripRows;
    Index column = panel * scratch.panelColumns;
    Values places;
    for (int64_t i = 0; i < std::ssize(sums); ++i)
      places.push_back(sumsAt(i / width, column + i % width * lanes));
    Values totals = k.branch(
        task.firstStep < step,
        [&] {
          Values added;
          for (auto [sum, place] : llvm::zip(sums, places))
            added.push_back(k.add(sum, k.load(place, vector)));
          return added;
        },
        [&] { return sums; });
    k.branch(
        Condition(schedule.storesFromRegisters) & isLastStep,
        [&] {
          storeFromRegisters(column, totals);
          return Values();
        },
        [&] {
          for (auto [total, place] : llvm::zip(totals, places))
            k.store(place, total);
          return Values();
        });
  }

  void storeFromRegisters(Index column, const Values &totals) {
    int64_t width = std::ssize(totals) / schedule.stripRows;
    std::vector<std::pair<Point, Lanes>> columns;
    columns.reserve(width);
    for (int64_t j = 0; j < width; ++j)
      columns.push_back(walker.vectorOfColumns(column + j * lanes));
    for (int64_t i = 0; i < schedule.stripRows; ++i)
      k.when(rows[i].isValid, [&] {
        Point row = rows[i];
        row.isValid = true;
        for (int64_t j = 0; j < width; ++j) {
          auto [start, which] = columns[j];
          which.width = which.axis ? lanes : 1;
          finish(movedAlong(row, schedule.columns, start), which,
                 k.slice(totals[i * width + j], 0, which.width));
        }
      });
  }

  void storeFromScratch() {
    walker.forEachOutput(strip, [&](const Point &point, Lanes which, Index row, Index column) {
      which.width = which.axis ? lanes : 1;
      finish(point, which, k.load(sumsAt(row, column), k.vectorOf(k.nest.sumType(), which.width)));
    });
  }

  void finish(const Point &point, const Lanes &which, Value sums) {
    k.storeLanes(point, which, k.finishLanes(point, which, sums));
  }

  Kernel &k;
  const CpuSchedule &schedule;
  int64_t lanes;
  mlir::VectorType vector;
  TaskWalker walker;
  const Task &task;
  Packer packer;
  const Scratch &scratch;
  Prefetcher prefetcher;
  /// The step being emitted, and the first row and all the rows of its strip.
  Index step, strip;
  Condition isLastStep;
  std::vector<Point> rows;
};

} // namespace

Launch emitCpuContraction(const KernelRequest &request, const Tile &tile) {
  CpuSchedule schedule(request.planned.nest, tile, request.target);
  Launch launch{.blocks = schedule.tasks(request.planned.nest),
                .localBytes = Scratch(schedule, request.target.lanes).bytes()};
  Kernel k(request, launch);
  CpuEmitter(k, schedule).emit();
  return launch;
}

} // namespace conv
