// Storing a warp's sums: as its lanes hold them, or in wide runs by way of shared memory.
#include "SharedTile.h"
#include "WarpTile.h"
#include "conv/CodeGen/Feeding.h"

namespace conv::simt {
namespace {

struct TileStore {
  Kernel &k;
  const SimtSchedule &schedule;
  const Task &task;
  const WarpTile &warp;
  Values sums;

  const Fragment &fragment = schedule.fragment;
  const SimtOutput &output = schedule.output;
  int64_t lanes = fragment.instruction->lanes;
  ElementType stagedType = output.isFinishedFirst ? k.nest.output.type : k.nest.sumType();
  std::array<Index, 2> warpStart{startOf(0), startOf(1)};
  std::array<Index, 2> own{warp.firstPlace(0), warp.firstPlace(1)};

  Index startOf(size_t input) const {
    Index first = task.tile.at(input) * schedule.sideOf(input).size;
    return first + ofThisThread(k, [&](int64_t it) { return schedule.warpStart(input, it); });
  }
  Point rowPoint(Index row) const {
    return k.placed(task.point, schedule.rows, warpStart[0] + row);
  }
  Value ownRun(int64_t i, int64_t j) const {
    return k.pack(llvm::ArrayRef(sums).slice(i * warp.laneColumns + j, fragment.run));
  }
  Value stagedAt(Index row, Index column) const {
    Index line = k.thread / lanes * SimtOutput::kRows + row;
    return k.advance(k.local, line * output.pitch + column * bytesOf(stagedType));
  }

  void storeDirectly() const {
    for (int64_t i = 0; i < warp.laneRows; ++i) {
      Point row = rowPoint(own[0] + fragment.offsetOf(0, i));
      for (int64_t j = 0; j < warp.laneColumns; j += fragment.run) {
        Index column = warpStart[1] + own[1] + fragment.offsetOf(1, j);
        k.storeSums(row, schedule.columns, column, ownRun(i, j));
      }
    }
  }

  /// Writes the lane's sums in the rows from `first` on to the warp's part of shared memory.
  void stage(int64_t first) const {
    for (int64_t i = 0; i < warp.laneRows; ++i) {
      int64_t offset = fragment.offsetOf(0, i);
      if (offset < first || offset >= first + SimtOutput::kRows)
        continue;
      Point row = rowPoint(own[0] + offset);
      for (int64_t j = 0; j < warp.laneColumns; j += fragment.run) {
        Index column = own[1] + fragment.offsetOf(1, j);
        Value run = ownRun(i, j);
        if (output.isFinishedFirst)
          run = k.finishRun(row, schedule.columns, warpStart[1] + column, run);
        k.store(stagedAt(own[0] + offset - first, column), run);
      }
    }
  }

  /// Finishes all runs before it stores any, so that their operands load side by side.
  void flush(int64_t first) const {
    int64_t abreast = std::min(schedule.warpSide(1) / output.width, lanes);
    std::vector<std::tuple<Point, Index, Value>> finished;
    for (int64_t done = 0; done < SimtOutput::kRows; done += lanes / abreast)
      for (int64_t left = 0; left < schedule.warpSide(1); left += abreast * output.width) {
        Index row = k.thread % lanes / abreast + done;
        Index column = k.thread % abreast * output.width + left;
        Value run = k.load(stagedAt(row, column), k.vectorOf(stagedType, output.width));
        Point point = rowPoint(row + first);
        column = column + warpStart[1];
        if (!output.isFinishedFirst)
          run = k.finishRun(point, schedule.columns, column, run);
        finished.emplace_back(point, column, run);
      }
    for (const auto &[point, column, run] : finished)
      k.storeFinished(point, schedule.columns, column, run);
  }

  void storeStaged() const {
    for (int64_t first = 0; first < schedule.warpSide(0); first += SimtOutput::kRows) {
      stage(first);
      gpu::syncWarp(k);
      flush(first);
      gpu::syncWarp(k);
    }
  }
};

} // namespace

void storeTile(Kernel &k, const SimtSchedule &schedule, const Task &task, const WarpTile &warp,
               const Values &sums) {
  TileStore store{k, schedule, task, warp, warp.arranged(sums)};
  schedule.output.pitch > 0 ? store.storeStaged() : store.storeDirectly();
}

} // namespace conv::simt
