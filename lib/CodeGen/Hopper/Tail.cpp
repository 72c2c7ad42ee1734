// Storing a warpgroup's sums through a tail. They are rounded and transposed through shared memory,
// 64 columns at a time, so that a lane holds 4 or 8 neighbouring columns of a few rows. There it
// runs the tail, whose loads and stores are then whole lines.
//
// After the last task that adds to them, its sums merge over the lanes by shuffles, each of which
// halves a lane's columns, and over the four warps through the same shared memory. The warpgroup
// stores them as one part.
#include "Tail.h"

#include "../NVIDIA/Assembly.h"
#include "../Tail/Sums.h"
#include "conv/CodeGen/Ptx.h"
#include "conv/Problem/Error.h"
#include "conv/Schedule/HopperFusion.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

#include <bit>

namespace conv::hopper {
namespace {

/// A warp's 16 rows of one slab, in `count` columns from `first` on.
struct Piece {
  int64_t slab, first, count;
};

class TailStore {
public:
  TailStore(const Pipeline &pipeline, const Task &task, Index consumer)
      : k(pipeline.k), schedule(pipeline.schedule), task(task), consumer(consumer), tail(k),
        loads(present(k.nest.tail).loads),
        fit(k.nest, schedule, tail.sums.empty() ? View() : *tail.sums.front().view) {
    if (!fit.objection.empty())
      refuse("the launch cannot run its tail: ", fit.objection);
    if (!tail.sums.empty() && tail.sums.front().view->dims.back().extent != fit.units)
      refuse("the tile makes ", fit.units, " parts of each sum, and the launch expects others");
    for (int64_t first = 0, count = 0; first < schedule.columns.size; first += count) {
      count = std::min<int64_t>(std::bit_floor<uint32_t>(schedule.columns.size - first),
                                kTransposedColumns);
      for (int64_t slab = 0; slab < fit.rowsPerUnit / kWgmmaRows; ++slab)
        pieces.push_back({slab, first, count});
    }
  }

  EarlyLoads begin() {
    EarlyLoads early;
    while (std::ssize(early) < fit.piecesAhead)
      early.push_back(loadImages(pieces[early.size()]));
    prefetch(early.size());
    return early;
  }

  void store(llvm::ArrayRef<Values> slabs, EarlyLoads early) {
    std::vector<Share> shares;
    for (auto [number, piece] : llvm::enumerate(pieces)) {
      if (piece.slab == 0)
        shares.push_back(beginShare(piece));
      // No load moves up past a store, so each is asked for as soon as it has registers.
      if (early.empty())
        early.push_back(loadImages(piece));
      transpose(piece, slabs[piece.slab]);
      size_t next = number + fit.piecesAhead;
      if (fit.piecesAhead > 0 && next < pieces.size())
        early.push_back(loadImages(pieces[next]));
      prefetch(next + 1);
      shares.back().state = finish(piece, early.front(), shares.back().state);
      early.pop_front();
    }
    if (tail.sums.empty())
      return;
    for (const Share &share : shares)
      for (auto [variable, sums] : llvm::zip(share.variables, share.state))
        k.store(variable, sums);
    int64_t step = fit.carriesSums ? fit.tilesToNextTask.value_or(0) : fit.tilesPerSum;
    k.when(Index(fit.tilesPerSum - step - 1) < task.tile[0] % fit.tilesPerSum, [&] {
      storeInRounds(shares);
      for (const Share &share : shares)
        for (auto [variable, sums] : llvm::zip(share.variables, share.state))
          k.store(variable, k.zero(sums.getType()));
    });
  }

private:
  /// The sums of `count` columns of the tile from `first` on. This lane has those from `column` on.
  struct Share {
    int64_t first, count;
    Values state;
    Index column;
    Condition isOwner;
    /// Where they are kept from task to task, if they are.
    Values variables;
  };

  Share beginShare(const Piece &piece) const {
    Share share{piece.first, piece.count, tail.nothing(fit.width), ownColumn(piece.count)};
    for (Value &sums :
         fit.carriesSums ? llvm::MutableArrayRef(share.state) : llvm::MutableArrayRef<Value>())
      sums = k.load(share.variables.emplace_back(variableFor(sums.getType())), sums.getType());
    return share;
  }

  /// It starts as zero, outlives the task, and ends up in registers.
  Value variableFor(mlir::Type type) const {
    mlir::OpBuilder::InsertionGuard guard(k.b);
    k.b.setInsertionPointAfterValue(k.local);
    Value variable = mlir::LLVM::AllocaOp::create(k.b, k.b.getType<mlir::LLVM::LLVMPointerType>(),
                                                  type, k.integer(1, 32));
    k.store(variable, k.zero(type));
    return variable;
  }
  Value bufferOf(Index warp) const {
    return k.advance(k.local, warp * kTransposeBytesPerWarp + schedule.transposeOffset());
  }
  Index unitRow() const { return task.tile[0] * schedule.rows.size + consumer * fit.rowsPerUnit; }
  Point rowPoint(int64_t slab, Index row) const {
    return k.placed(task.point, schedule.rows,
                    unitRow() + k.thread / 32 % 4 * 16 + row + slab * kWgmmaRows);
  }
  Point atColumn(const Point &point, Index column) const {
    return k.placed(point, schedule.columns, task.tile[1] * schedule.columns.size + column);
  }
  Index ownColumn(int64_t count) const { return lane % (count / fit.width) * fit.width; }
  bool variesByRow(const View &view) const {
    return llvm::any_of(schedule.rows.axes, [&](AxisId axis) { return view.uses(axis); });
  }
  int64_t columnsPerRound() const {
    int64_t most = kTransposeBytesPerWarp / 4 / sumWordsOf(present(k.nest.tail));
    return most >= kWarpgroupSize ? kWarpgroupSize : kTransposedColumns;
  }

  /// Asks the second-level cache for the lines of a piece. One piece of every warp is megabytes, so
  /// what is asked for further ahead is gone again before it is loaded.
  void prefetch(size_t number) {
    if (number >= pieces.size())
      return;
    const Piece &piece = pieces[number];
    Point point =
        atColumn(rowPoint(piece.slab, lane % 16), lane / 16 * (piece.count / 2) + piece.first);
    for (const View &view : loads)
      if (variesByRow(view) && view.strideOf(schedule.columns.inner()) == 1)
        k.when(k.isInBounds(view, point), [&] {
          ptx::assembly(k, nullptr, "prefetch.global.L2 [$0];", "l", {k.pointerTo(view, point)});
        });
  }

  /// Of every 8 columns, lane l has two from 2 * (l % 4) on, in row l / 4 and in row l / 4 + 8.
  void transpose(const Piece &piece, llvm::ArrayRef<Value> sums) {
    auto [slab, first, count] = piece;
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

  /// The rows of a piece that this lane finishes.
  std::vector<Index> ownRows(const Piece &piece) const {
    int64_t lanesPerRow = piece.count / fit.width;
    std::vector<Index> rows;
    for (int64_t first = 0; first < 16; first += 32 / lanesPerRow)
      rows.push_back(lane / lanesPerRow + first);
    return rows;
  }

  auto ownColumnsAt(const Point &row, const Piece &piece) const {
    return [this, row, column = ownColumn(piece.count) + piece.first](int64_t at) {
      return atColumn(row, column + at);
    };
  }

  /// For each row, the tail's arguments: those that vary by row, and null for the others.
  std::vector<Values> loadImages(const Piece &piece) {
    std::vector<Values> rows;
    for (const Index &row : ownRows(piece)) {
      Values &arguments = rows.emplace_back(1);
      for (const View &view : loads)
        arguments.push_back(variesByRow(view)
                                ? loadAlongWalk(k, view, schedule.columns, fit.width,
                                                ownColumnsAt(rowPoint(piece.slab, row), piece))
                                : nullptr);
    }
    return rows;
  }

  Values finish(const Piece &piece, std::vector<Values> arguments, const Values &state) {
    for (auto [number, view] : llvm::enumerate(loads))
      if (!variesByRow(view)) {
        Value steady =
            loadAlongWalk(k, view, schedule.columns, fit.width, ownColumnsAt(task.point, piece));
        for (Values &values : arguments)
          values[1 + number] = steady;
      }
    const View &output = k.nest.output;
    std::vector<Index> rows = ownRows(piece);
    ptx::syncWarp(k);
    for (auto [row, values] : llvm::zip(rows, arguments))
      values[0] = k.load(k.advance(buffer, row * kTransposePitch + ownColumn(piece.count) * 2),
                         k.vectorOf(output.type, fit.width));
    ptx::syncWarp(k);
    std::vector<Condition> valid;
    for (auto [row, values] : llvm::zip(rows, arguments)) {
      Point start = rowPoint(piece.slab, row);
      auto at = ownColumnsAt(start, piece);
      // The sums of a column past the edge are never stored.
      valid.push_back(k.isInBounds(output, mayClipColumns() ? at(0) : start));
      values = finishRow(values, at);
    }
    return tail.addedAll(state, arguments, valid);
  }

  /// Whether a row may have only some of its columns, as with interleaved phases.
  bool mayClipColumns() const {
    return llvm::any_of(k.nest.output.dims, [&](const Dimension &dim) {
      auto moves = [&](AxisId axis) { return dim.index.uses(axis); };
      return llvm::any_of(schedule.columns.axes, moves) &&
             !k.nest.rangeOf(dim.index).isWithin(dim.extent);
    });
  }

  /// `stored` are the result and the loads, as they lie in memory. Gives what the tail yields.
  Values finishRow(const Values &stored, llvm::function_ref<Point(int64_t)> at) {
    const View &output = k.nest.output;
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
    return yielded;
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
    for (int64_t distance = share.count / fit.width; distance < 32; distance *= 2) {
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

  void syncWarpgroup() { ptx::syncThreads(k, consumer + kFirstOwnBarrier, kWarpgroupSize); }

  void storeInRounds(const std::vector<Share> &shares) {
    std::vector<Share> round;
    for (const Share &share : shares) {
      if (!round.empty() && share.first + share.count > round.front().first + columnsPerRound())
        storeSums(std::exchange(round, {}));
      round.push_back(mergedOverLanes(share));
    }
    storeSums(round);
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
          (task.tile[0] % fit.tilesPerSum * schedule.consumers + consumer) % units.extent;
      k.storeRun(*it.view, point, tail.readOut(it, state));
    }
  }

  Kernel &k;
  const HopperSchedule &schedule;
  const Task &task;
  Index consumer;
  TailSums tail;
  const std::vector<View> &loads;
  HopperTail fit;
  std::vector<Piece> pieces;
  Index lane = k.thread % 32;
  Value buffer = bufferOf(k.thread / 32);
};

} // namespace

EarlyLoads beginTail(const Pipeline &pipeline, const Task &task, Index consumer) {
  return TailStore(pipeline, task, consumer).begin();
}

void storeThroughTail(const Pipeline &pipeline, const Task &task, Index consumer,
                      llvm::ArrayRef<Values> slabs, EarlyLoads early) {
  TailStore(pipeline, task, consumer).store(slabs, std::move(early));
}

} // namespace conv::hopper
