// Storing a warpgroup's sums through a tail. They are rounded and transposed through shared memory,
// 64 columns at a time, so that a lane holds 8 neighbouring columns of a few rows. There it runs
// the tail, whose loads and stores are then whole lines.
//
// Its sums merge over the lanes by shuffles, each of which halves a lane's columns, and over the
// four warps through the same shared memory. The warpgroup stores them as one part.
#include "../NVIDIA/Assembly.h"
#include "../Tail/Sums.h"
#include "Pipeline.h"
#include "conv/CodeGen/Ptx.h"
#include "conv/Schedule/TailFit.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

#include <bit>

namespace conv::hopper {
namespace {

class TailStore {
public:
  TailStore(const Pipeline &pipeline, const Task &task, Index consumer)
      : k(pipeline.k), schedule(pipeline.schedule), task(task), consumer(consumer), tail(k),
        loads(k.nest.tail.value().loads) {}

  /// Asks the second-level cache for the lines that the tail will load, so that they arrive while
  /// the tile is multiplied.
  void prefetch() {
    constexpr int64_t kLineBytes = 128;
    for (const View &view : loads) {
      if (!variesByRow(view) || view.strideOf(schedule.columns.inner()) != 1)
        continue;
      int64_t perLine = kLineBytes / bytesOf(view.type);
      for (int64_t slab = 0; slab < rowsPerUnit(schedule) / kWgmmaRows; ++slab)
        for (int64_t first = 0; first < schedule.columns.size; first += 2 * perLine) {
          Index column = lane / 16 * perLine + first;
          Point point = atColumn(rowPoint(slab, lane % 16), column);
          k.when(k.isInBounds(view, point) & (column < schedule.columns.size), [&] {
            ptx::assembly(k, nullptr, "prefetch.global.L2 [$0];", "l", {k.pointerTo(view, point)});
          });
        }
    }
  }

  void store(llvm::ArrayRef<Values> slabs) {
    std::vector<Share> shares;
    for (int64_t first = 0, count = 0; first < schedule.columns.size; first += count) {
      count = std::min<int64_t>(std::bit_floor<uint32_t>(schedule.columns.size - first),
                                kTransposedColumns);
      if (!shares.empty() && first + count > shares.front().first + columnsPerRound())
        storeSums(std::exchange(shares, {}));
      Values state = tail.nothing(kTailColumns);
      for (auto [slab, sums] : llvm::enumerate(slabs))
        state = finishColumns(static_cast<int64_t>(slab), sums, first, count, state);
      if (!state.empty())
        shares.push_back(mergedOverLanes({first, count, state, ownColumn(count)}));
    }
    if (!shares.empty())
      storeSums(shares);
  }

private:
  /// The sums of `count` columns of the tile from `first` on. This lane has those from `column` on.
  struct Share {
    int64_t first, count;
    Values state;
    Index column;
    Condition isOwner;
  };

  Value bufferOf(Index warp) const {
    return k.advance(k.local, warp * kTransposeBytesPerWarp + schedule.transposeOffset());
  }
  Index unitRow() const {
    return task.tile[0] * schedule.rows.size + consumer * rowsPerUnit(schedule);
  }
  Point rowPoint(int64_t slab, Index row) const {
    return k.placed(task.point, schedule.rows,
                    unitRow() + k.thread / 32 % 4 * 16 + row + slab * kWgmmaRows);
  }
  Point atColumn(const Point &point, Index column) const {
    return k.placed(point, schedule.columns, task.tile[1] * schedule.columns.size + column);
  }
  Index ownColumn(int64_t count) const { return lane % (count / kTailColumns) * kTailColumns; }
  bool variesByRow(const View &view) const {
    return llvm::any_of(schedule.rows.axes, [&](AxisId axis) { return view.uses(axis); });
  }
  int64_t columnsPerRound() const {
    int64_t most = kTransposeBytesPerWarp / 4 / sumWordsOf(k.nest.tail.value());
    return most >= kWarpgroupSize ? kWarpgroupSize : kTransposedColumns;
  }

  /// Of every 8 columns, lane l has two from 2 * (l % 4) on, in row l / 4 and in row l / 4 + 8.
  void transpose(int64_t slab, llvm::ArrayRef<Value> sums, int64_t first, int64_t count) {
    std::array rows{rowPoint(slab, lane / 4), rowPoint(slab, lane / 4 + 8)};
    for (int64_t column = first; column < first + count; column += 16) {
      Values words;
      for (int64_t eighth : {column, column + 8})
        for (int64_t half : {0, 1}) {
          Value pair = k.pack(sums.slice(eighth / 2 + half * 2, 2));
          pair = k.finishRun(rows.at(half), schedule.columns,
                             task.tile[1] * schedule.columns.size + lane % 4 * 2 + eighth, pair);
          words.push_back(k.reinterpret(pair, k.b.getI32Type()));
        }
      ptx::storeMatrices(
          k, k.advance(buffer, lane % 16 * kTransposePitch + lane / 16 * 16 + (column - first) * 2),
          words);
    }
  }

  Values finishColumns(int64_t slab, const Values &sums, int64_t first, int64_t count,
                       Values state) {
    int64_t lanesPerRow = count / kTailColumns, rowsPerPass = 32 / lanesPerRow;
    auto rowOf = [&](int64_t pass) { return lane / lanesPerRow + pass * rowsPerPass; };
    auto pointsOf = [&](const Point &row) {
      return [&, row](int64_t at) { return atColumn(row, ownColumn(count) + (first + at)); };
    };
    // What comes from far is asked for first. No load moves up past a store.
    std::vector<Values> arguments(16 / rowsPerPass, Values(1 + loads.size()));
    for (auto [pass, values] : llvm::enumerate(arguments))
      for (auto [view, value] : llvm::zip(loads, llvm::drop_begin(values)))
        if (variesByRow(view))
          value = loadAlongWalk(k, view, schedule.columns, kTailColumns,
                                pointsOf(rowPoint(slab, rowOf(static_cast<int64_t>(pass)))));
    transpose(slab, sums, first, count);
    for (auto [number, view] : llvm::enumerate(loads))
      if (!variesByRow(view)) {
        Value steady = loadAlongWalk(k, view, schedule.columns, kTailColumns, pointsOf(task.point));
        for (Values &values : arguments)
          values[1 + number] = steady;
      }
    ptx::syncWarp(k);
    const View &output = k.nest.output;
    for (auto [pass, values] : llvm::enumerate(arguments)) {
      Index row = rowOf(static_cast<int64_t>(pass));
      Value stored = k.load(k.advance(buffer, row * kTransposePitch + ownColumn(count) * 2),
                            k.vectorOf(output.type, kTailColumns));
      values[0] = stored;
      state = finishRow(values, pointsOf(rowPoint(slab, row)), state);
    }
    ptx::syncWarp(k);
    return state;
  }

  /// `stored` are the result and the loads, as they lie in memory.
  Values finishRow(const Values &stored, llvm::function_ref<Point(int64_t)> at,
                   const Values &state) {
    const View &output = k.nest.output;
    return k.branch(
        k.isInBounds(output, at(0)),
        [&] {
          Values arguments{k.widen(stored.front(), output.type)};
          for (auto [view, value] : llvm::zip(loads, llvm::drop_begin(stored)))
            arguments.push_back(k.widen(value, view.type));
          Values yielded = k.evaluate(*k.tail, arguments);
          for (const TailSums::Entry &it : tail.elements) {
            Value value = yielded[it.yielded];
            bool isAsItWas = value == arguments.front() && it.view->type == output.type;
            storeAlongWalk(k, *it.view, schedule.columns,
                           isAsItWas ? stored.front() : k.narrow(value, it.view->type), at);
          }
          return tail.added(state, yielded);
        },
        [&] { return state; });
  }

  Value exchanged(Value vector, int64_t distance) {
    Values elements;
    for (int64_t i = 0; i < Code::lanesOf(vector); ++i)
      elements.push_back(mlir::NVVM::ShflOp::create(
          k.b, k.b.getF32Type(), k.integer(-1, 32), k.element(vector, i), k.integer(distance, 32),
          k.integer(31, 32), mlir::NVVM::ShflKind::bfly, mlir::UnitAttr()));
    return k.pack(elements);
  }

  Share mergedOverLanes(Share share) {
    for (int64_t distance = share.count / kTailColumns; distance < 32; distance *= 2) {
      int64_t lanes = tail.lanesOf(share.state), half = lanes / 2;
      Index bit = lane / distance % 2;
      Values kept = tail.sliced(share.state, 0, half), given = tail.sliced(share.state, half, half);
      for (auto [mine, theirs] : llvm::zip(kept, given)) {
        Value low = mine;
        mine = k.select(bit == 0, low, theirs);
        theirs = exchanged(k.select(bit == 0, theirs, low), distance);
      }
      share.state = tail.merged(kept, given);
      share.column = share.column + bit * half;
      if (lanes == 1)
        share.isOwner = share.isOwner & (bit == 0);
    }
    return share;
  }

  void syncWarpgroup() {
    constexpr int64_t kFirstBarrier = 8;
    ptx::assembly(k, nullptr, "bar.sync $0, 128;", "r,~{memory}",
                  {(consumer + kFirstBarrier).get(k, 32)});
  }

  void storeSums(const std::vector<Share> &shares) {
    int64_t first = shares.front().first, end = shares.back().first + shares.back().count;
    auto wordAt = [&](Value start, size_t word, Index column) {
      return k.advance(start, column + static_cast<int64_t>(word) * columnsPerRound(), 4);
    };
    for (const Share &share : shares)
      k.when(share.isOwner, [&] {
        for (auto [word, vector] : llvm::enumerate(share.state))
          k.store(wordAt(buffer, word, share.column + (share.first - first)),
                  tail.spread(vector, tail.lanesOf(share.state)));
      });
    syncWarpgroup();
    Index column = k.thread % kWarpgroupSize;
    k.when(column < end - first, [&] {
      std::array<Values, 4> warps;
      for (int64_t warp = 0; warp < 4; ++warp)
        for (size_t word = 0; word < shares.front().state.size(); ++word)
          warps.at(warp).push_back(k.load(wordAt(bufferOf(consumer * 4 + warp), word, column),
                                          k.vectorOf(ElementType::F32, 1)));
      Values upper = tail.merged(warps[0], warps[1]), lower = tail.merged(warps[2], warps[3]);
      storePart(tail.merged(upper, lower), column + first);
    });
    syncWarpgroup();
  }

  void storePart(const Values &state, Index column) {
    // A unit may start in the gap between two rows of pixels.
    Point point = k.placed(task.point, schedule.rows, unitRow());
    point.isValid = true;
    point = atColumn(point, column);
    for (const TailSums::Entry &it : tail.sums) {
      const Dimension &units = it.view->dims.back();
      point[units.index.terms.begin()->first] =
          (task.tile[0] * schedule.consumers + consumer) % units.extent;
      k.storeRun(*it.view, point, tail.readOut(it, state));
    }
  }

  Kernel &k;
  const HopperSchedule &schedule;
  const Task &task;
  Index consumer;
  TailSums tail;
  const std::vector<View> &loads;
  Index lane = k.thread % 32;
  Value buffer = bufferOf(k.thread / 32);
};

} // namespace

void prefetchTail(const Pipeline &pipeline, const Task &task, Index consumer) {
  TailStore(pipeline, task, consumer).prefetch();
}

void storeThroughTail(const Pipeline &pipeline, const Task &task, Index consumer,
                      llvm::ArrayRef<Values> slabs) {
  TailStore(pipeline, task, consumer).store(slabs);
}

} // namespace conv::hopper
