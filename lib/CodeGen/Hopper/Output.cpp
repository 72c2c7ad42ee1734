// Storing a warp's sums. Of every 8 columns, lane l holds two, from 2 * (l % 4) on, in row l / 4
// and again in row l / 4 + 8.
#include "Pipeline.h"
#include "Realigner.h"
#include "conv/CodeGen/Ptx.h"

#include <bit>

namespace conv::hopper {
namespace {

struct RowStore {
  Kernel &k;
  const HopperSchedule &schedule;
  const Task &task;
  Index firstRow;
  const Values &sums;

  int64_t bytes = bytesOf(k.nest.output.type);
  Index lane = k.thread % 32;
  Index firstColumn = task.tile[1] * schedule.columns.size;
  Value buffer = k.advance(k.local, k.thread / 32 * (16 * schedule.transposePitch) +
                                        schedule.transposeOffset());

  Point rowPoint(Index row) const { return k.placed(task.point, schedule.rows, firstRow + row); }
  Index ownColumn(int64_t column) const { return firstColumn + lane % 4 * 2 + column; }
  Value ownSums(int64_t column, int64_t half) const {
    return k.pack(llvm::ArrayRef(sums).slice(column / 2 + half * 2, 2));
  }

  /// Both rows of a column go together, or the places of all columns would wait in registers.
  void storeDirectly() const {
    std::array rows{rowPoint(lane / 4), rowPoint(lane / 4 + 8)};
    for (int64_t column = 0; column < schedule.columns.size; column += 8)
      for (int64_t half : {0, 1}) {
        Value pair = ownSums(column, half);
        k.storeSums(rows.at(half), schedule.columns, ownColumn(column), pair);
      }
  }

  /// Finishes many columns before it stores any, so that their operands load side by side.
  void storeInBatches() const {
    std::array rows{rowPoint(lane / 4), rowPoint(lane / 4 + 8)};
    for (int64_t first = 0; first < schedule.columns.size; first += kTransposedColumns) {
      int64_t end = std::min(first + kTransposedColumns, schedule.columns.size);
      Values pairs;
      for (int64_t column = first; column < end; column += 8)
        for (int64_t half : {0, 1}) {
          Value pair = ownSums(column, half);
          pairs.push_back(k.finishRun(rows.at(half), schedule.columns, ownColumn(column), pair));
        }
      for (auto [number, pair] : llvm::enumerate(pairs))
        k.storeFinished(rows.at(number % 2), schedule.columns,
                        ownColumn(first + static_cast<int64_t>(number / 2) * 8), pair);
    }
  }

  /// Where the rows are contiguous, a column is two runs of 8, which lie half the banks apart.
  Value columnAt(Index row, Index column) const {
    constexpr int64_t kHalfPitch = kTransposedColumns * 16 + 64;
    return k.advance(buffer, row / 8 * kHalfPitch + column * 16 + row % 8 * 2);
  }

  Value rowAt(Index row, Index byte) const {
    return k.advance(buffer,
                     row * schedule.transposePitch + byte + (schedule.realigns ? kSectorBytes : 0));
  }

  /// Finishes `count` columns from `first` on, and writes them to the warp's rows of shared memory.
  void stage(int64_t first, int64_t count) const {
    std::array rows{rowPoint(lane / 4), rowPoint(lane / 4 + 8)};
    for (int64_t column = first; column < first + count; column += 16) {
      Values words;
      for (int64_t eighth : {column, column + 8})
        for (int64_t half : {0, 1}) {
          Value pair = ownSums(eighth, half);
          pair = k.finishRun(rows.at(half), schedule.columns, ownColumn(eighth), pair);
          // stmatrix moves 16-bit elements only.
          if (bytes == 2)
            words.push_back(k.reinterpret(pair, k.b.getI32Type()));
          else
            k.store(rowAt(lane / 4 + half * 8, (lane % 4 * 2 + (eighth - first)) * bytes), pair);
        }
      if (schedule.storesAlongRows)
        ptx::storeTransposedMatrices(
            k, columnAt(lane / 8 % 2 * 8, lane / 16 * 8 + lane % 8 + (column - first)), words);
      else if (bytes == 2)
        ptx::storeMatrices(k, rowAt(lane % 16, lane / 16 * 16 + (column - first) * 2), words);
    }
  }

  /// Copies the columns out, with neighbouring lanes on neighbouring addresses.
  void flush(int64_t first, int64_t count) const {
    const View &output = k.nest.output;
    int64_t width = runWidth(k.nest, output, schedule.columns, kFullAlignment / bytes);
    width = std::min(width, count / 2);
    int64_t lanesPerRow = std::min<int64_t>(count / width, 32), rowsPerPass = 32 / lanesPerRow;
    auto copyRows = [&](Index pass) {
      Index row = lane / lanesPerRow + pass * rowsPerPass;
      for (int64_t piece = 0; piece < count; piece += lanesPerRow * width) {
        Index column = lane % lanesPerRow * width + piece;
        Value run = k.load(rowAt(row, column * bytes), k.vectorOf(output.type, width));
        k.storeRun(k.placed(rowPoint(row), schedule.columns, firstColumn + column + first), run);
      }
    };
    int64_t passes = 16 / rowsPerPass, unrolled = std::min<int64_t>(passes, 4);
    k.loop(passes / unrolled, [&](Index group) {
      for (int64_t pass = 0; pass < unrolled; ++pass)
        copyRows(group * unrolled + pass);
    });
  }

  void flushAlongRows(int64_t first, int64_t count) const {
    int64_t width = runWidth(k.nest, k.nest.output, schedule.rows, 8), lanesPerColumn = 16 / width;
    Index row = lane % lanesPerColumn * width;
    Point point = rowPoint(row);
    Values runs;
    for (int64_t column = 0; column < count; column += 32 / lanesPerColumn)
      runs.push_back(k.load(columnAt(row, lane / lanesPerColumn + column),
                            k.vectorOf(k.nest.output.type, width)));
    for (auto [pass, run] : llvm::enumerate(runs)) {
      Index column = lane / lanesPerColumn + static_cast<int64_t>(pass) * (32 / lanesPerColumn);
      k.storeRun(k.placed(point, schedule.columns, firstColumn + column + first), run);
    }
  }

  void storeTransposed() const {
    auto rowOf = [&](Index row) { return rowPoint(row); };
    auto stagedAt = [&](Index row, Index byte) { return rowAt(row, byte); };
    std::optional<Realigner> realigner;
    if (schedule.realigns)
      realigner.emplace(k, schedule.columns, firstColumn, rowOf, stagedAt);
    for (int64_t first = 0, count = 0; first < schedule.columns.size; first += count) {
      count = std::min<int64_t>({std::bit_floor<uint32_t>(schedule.columns.size - first),
                                 kTransposedColumns, kTransposedBytes / bytes});
      stage(first, count);
      ptx::syncWarp(k);
      if (schedule.storesAlongRows)
        flushAlongRows(first, count);
      else if (realigner)
        realigner->flush(first, count, [&] { flush(first, count); });
      else
        flush(first, count);
      ptx::syncWarp(k);
    }
  }
};

} // namespace

void storeRows(const Pipeline &pipeline, const Task &task, Index row, const Values &sums) {
  RowStore store{pipeline.k, pipeline.schedule, task, row, sums};
  if (pipeline.schedule.transposesOutput || pipeline.schedule.storesAlongRows)
    store.storeTransposed();
  else if (pipeline.k.nest.epilogueOperands.empty())
    store.storeDirectly();
  else
    store.storeInBatches();
}

} // namespace conv::hopper
