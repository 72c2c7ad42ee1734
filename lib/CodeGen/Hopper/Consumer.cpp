#include "Pipeline.h"
#include "conv/CodeGen/Ptx.h"

namespace conv::hopper {

/// The bytes from an operand's start to position `along` of its side, a multiple of 64.
static int64_t sideOffset(const HopperOperand &operand, int64_t along) {
  return operand.liesAlongSide ? along / operand.lineLength * operand.panelBytes()
                               : along * operand.lineBytes();
}

/// The 16 positions of the reduction from `deep` on, `offset` bytes into the operand.
static ptx::SharedMatrix matrixAt(const HopperOperand &operand, Index stage, int64_t offset,
                                  int64_t deep) {
  offset += operand.liesAlongSide
                ? deep * operand.lineBytes()
                : deep / operand.lineLength * operand.panelBytes() + deep % operand.lineLength * 2;
  return {stage, operand.offset + offset, operand.lineBytes(), operand.panelBytes(),
          operand.liesAlongSide};
}

/// Starts the multiplies of one stage, on each slab of 64 rows that this warpgroup owns.
static void multiplyStage(const Pipeline &pipeline, Index stage, Index consumer,
                          llvm::MutableArrayRef<Value> slabs) {
  Kernel &k = pipeline.k;
  const HopperSchedule &schedule = pipeline.schedule;
  const auto &[a, b] = schedule.operands;
  Index start = ptx::sharedAddress(k, k.local) + stage * schedule.stageBytes;
  Index ownRows = start + consumer * sideOffset(a, std::ssize(slabs) * kWgmmaRows);

  ptx::beginMultiplies(k);
  for (int64_t tap = 0; tap < schedule.taps(); ++tap) {
    int64_t shift = schedule.slide ? schedule.slide->firstLineOf(tap) * a.lineBytes() : 0;
    for (int64_t deep = 0; deep < schedule.reduction.size; deep += kWgmmaDepth)
      for (int64_t slab = 0; slab < std::ssize(slabs); ++slab)
        slabs[slab] = ptx::multiplyAsync(
            k, k.nest.inputs[0].type,
            matrixAt(a, ownRows, shift + sideOffset(a, slab * kWgmmaRows), deep),
            matrixAt(b, start, tap * b.panels * b.panelBytes(), deep), slabs[slab]);
  }
  ptx::commitMultiplies(k);
}

/// Hands the stage before `slot` back to the producer.
static void releasePrevious(const Pipeline &pipeline, const Slot &slot, Condition exists) {
  Kernel &k = pipeline.k;
  k.when(exists & (k.thread % 32 == 0), [&] {
    Index previous = Index::select(slot.stage == 0, pipeline.schedule.stages - 1, slot.stage - 1);
    ptx::arrive(k, pipeline.emptyBarrier(previous));
  });
}

void consume(const Pipeline &pipeline, Index consumer) {
  Kernel &k = pipeline.k;
  const HopperSchedule &schedule = pipeline.schedule;
  int64_t slabs = schedule.rows.size / kWgmmaRows / schedule.consumers;

  pipeline.forEachTask({0, 0}, [&](const Task &task, const Slot &first) {
    Values start = pipeline.carry(first);
    for (int64_t slab = 0; slab < slabs; ++slab)
      start.push_back(ptx::zeroAccumulator(k, schedule.columns.size));

    // One stage's multiplies stay in flight while the next stage's are issued.
    Values end = k.loop(task.firstStep, task.endStep, 1, start, [&](Index step, Values state) {
      Slot slot = pipeline.carried(state);
      ptx::awaitBarrier(k, pipeline.fullBarrier(slot.stage), slot.parity);
      multiplyStage(pipeline, slot.stage, consumer, llvm::MutableArrayRef(state).drop_front(2));
      ptx::awaitMultiplies(k, 1);
      releasePrevious(pipeline, slot, task.firstStep < step);
      llvm::copy(pipeline.carry(pipeline.next(slot)), state.begin());
      return state;
    });
    ptx::awaitMultiplies(k, 0);
    Slot last = pipeline.carried(end);
    releasePrevious(pipeline, last, task.firstStep < task.endStep);

    Index warpRow = task.tile[0] * schedule.rows.size + consumer * (slabs * kWgmmaRows) +
                    k.thread / 32 % 4 * 16;
    for (int64_t slab = 0; slab < slabs; ++slab)
      storeRows(pipeline, task, warpRow + slab * kWgmmaRows,
                ptx::readAccumulator(k, end[2 + slab]));
    return last;
  });
}

} // namespace conv::hopper
