// The ring of stages that the producer fills and the consumers empty, and the two roles.
#pragma once

#include "conv/CodeGen/Kernel.h"
#include "conv/Schedule/Hopper.h"

namespace conv::hopper {

/// The block's barrier for all its consumers, and the first of those for one each.
constexpr int64_t kConsumersBarrier = 7, kFirstOwnBarrier = 8;

/// A place in the ring. The parity flips on each lap, as the barriers' phases do.
struct Slot {
  Index stage, parity;
};

struct Pipeline {
  Kernel &k;
  const HopperSchedule &schedule;
  int64_t blocks;

  /// A stage is full once TMA has delivered its bytes, and empty once every consumer warp has left,
  /// in each block that its loads reach.
  Value fullBarrier(Index stage) const {
    return k.advance(k.local, stage * 16 + schedule.barrierOffset());
  }
  Value emptyBarrier(Index stage) const { return k.advance(fullBarrier(stage), 8); }

  /// Where the part of `input` for `step` lies, when that step is in `stage`.
  Index offsetOf(size_t input, Index step, Index stage) const {
    const HopperOperand &operand = schedule.operands.at(input);
    return (operand.isKept ? step : stage) * operand.stepBytes() + operand.offset;
  }

  Slot next(const Slot &slot) const {
    Condition wraps = slot.stage == schedule.stages - 1;
    Index stage = Index::select(wraps, 0, slot.stage + 1);
    return {stage, Index::select(wraps, Index(1) - slot.parity, slot.parity)};
  }

  /// A slot as the first two values of a loop's state.
  Values carry(const Slot &slot) const { return {slot.stage.get(k, 32), slot.parity.get(k, 32)}; }
  Slot carried(const Values &state) const {
    return {{k, state[0], {0, schedule.stages - 1}}, {k, state[1], {0, 1}}};
  }

  /// The task that block `number % blocks` takes in its turn `number / blocks`.
  Task taskOf(Index number) const;

  /// Where this block's numbers end. One that takes a part of a task has no other, at any size.
  Index endOfJobs() const {
    return schedule.clusterParts > 1 ? k.block + 1 : Index(schedule.tasks(k.nest));
  }

  /// The tile of the reduction that `step` takes.
  Index tileOf(Index step) const;

  /// Runs `body` on each task of this block, from slot to slot, and tells it which is the first.
  /// Gives the slot after the last.
  Slot forEachTask(const Slot &first,
                   llvm::function_ref<Slot(const Task &, const Slot &, Condition)> body) const {
    return carried(
        k.loop(k.block, endOfJobs(), blocks, carry(first), [&](Index number, const Values &state) {
          return carry(body(taskOf(number), carried(state), number < blocks));
        }));
  }
};

/// The bytes from a panel's start to element `place` of `line`. The swizzle is an exclusive or of
/// the address's bits from 7 on into those from 4 on.
inline Index swizzled(const HopperOperand &operand, Index line, Index place) {
  constexpr int64_t kBankBytes = 128;
  Index swizzle = line % 8 / (kBankBytes / operand.lineBytes()) * kFullAlignment;
  return line * operand.lineBytes() + (place * operand.elementBytes() ^ swizzle);
}

/// For one thread.
void produce(const Pipeline &pipeline);
/// For the warpgroup numbered `consumer`.
void consume(const Pipeline &pipeline, Index consumer);
/// A thread's words of the rows' input, for a step's instruction `number` on the 64 rows from `row`
/// of the tile on. The step's panels begin `start` bytes into shared memory.
Values loadHeldRows(const Pipeline &pipeline, Index start, Index row, int64_t number);
/// Stores a warp's 16 rows of a tile, the first of which is `row` of the walk.
void storeRows(const Pipeline &pipeline, const Task &task, Index row, const Values &sums);
/// Adds a warpgroup's `slabs` to those of the cluster's other blocks, and stores its share of them.
void storeClusterSums(const Pipeline &pipeline, const Task &task, Index consumer,
                      llvm::ArrayRef<Values> slabs);

} // namespace conv::hopper
