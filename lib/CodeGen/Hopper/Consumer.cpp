#include "Pipeline.h"
#include "conv/CodeGen/Ptx.h"

namespace conv::hopper {

/// The bytes from one line's worth of an input's side to the next.
static int64_t panelPitch(const HopperSchedule &schedule, size_t input) {
  const HopperOperand &operand = schedule.operands.at(input);
  Slide slide = schedule.slideOf(input);
  return slide.isAlongSide ? slide.shift * operand.lineBytes() : operand.panelBytes();
}

/// The bytes from an input's start to position `along` of its side, a multiple of 64.
static int64_t sideOffset(const HopperSchedule &schedule, size_t input, int64_t along) {
  const HopperOperand &operand = schedule.operands.at(input);
  if (!operand.liesAlongSide)
    return along * operand.lineBytes();
  int64_t line = along / operand.lineLength, taps = schedule.slideOf(input).taps;
  return line / taps * operand.panelBytes() + line % taps * panelPitch(schedule, input);
}

/// One instruction's share of the reduction from `deep` on, of one tap, from `along` on.
static ptx::SharedMatrix matrixAt(const HopperSchedule &schedule, size_t input, Index start,
                                  int64_t tap, int64_t deep, int64_t along) {
  const HopperOperand &operand = schedule.operands.at(input);
  int64_t offset = sideOffset(schedule, input, along);
  offset += operand.copies > 1 ? tap * operand.panels * operand.panelBytes()
                               : schedule.slideOf(input).firstLineOf(tap) * operand.lineBytes();
  offset += operand.liesAlongSide ? deep * operand.lineBytes()
                                  : deep / operand.lineLength * operand.panelBytes() +
                                        deep % operand.lineLength * operand.elementBytes();
  return {start, offset, operand.lineBytes(), panelPitch(schedule, input), operand.liesAlongSide};
}

/// Starts the multiplies of one stage, on each slab of 64 rows that this warpgroup owns.
static void multiplyStage(const Pipeline &pipeline, Index step, Index stage, Index consumer,
                          llvm::MutableArrayRef<Value> slabs) {
  Kernel &k = pipeline.k;
  const HopperSchedule &schedule = pipeline.schedule;
  Index shared = ptx::sharedAddress(k, k.local);
  Index rows = shared + pipeline.offsetOf(0, step, stage) +
               consumer * sideOffset(schedule, 0, std::ssize(slabs) * kWgmmaRows);
  Index columns = shared + pipeline.offsetOf(1, step, stage);

  ptx::beginMultiplies(k);
  for (int64_t tap = 0; tap < schedule.taps(); ++tap)
    for (int64_t deep = 0; deep < schedule.reduction.size; deep += schedule.wgmmaDepth)
      for (int64_t slab = 0; slab < std::ssize(slabs); ++slab)
        slabs[slab] = ptx::multiplyAsync(k, k.nest.inputs[0].type,
                                         matrixAt(schedule, 0, rows, tap, deep, slab * kWgmmaRows),
                                         matrixAt(schedule, 1, columns, tap, deep, 0), slabs[slab]);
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

  pipeline.forEachTask({0, 0}, [&](const Task &task, const Slot &first, Condition) {
    Values start = pipeline.carry(first);
    for (int64_t slab = 0; slab < slabs; ++slab)
      start.push_back(ptx::zeroAccumulator(k, schedule.columns.size));

    // One stage's multiplies stay in flight while the next stage's are issued.
    Values end = k.loop(task.firstStep, task.endStep, 1, start, [&](Index step, Values state) {
      Slot slot = pipeline.carried(state);
      ptx::awaitBarrier(k, pipeline.fullBarrier(slot.stage), slot.parity);
      multiplyStage(pipeline, step, slot.stage, consumer,
                    llvm::MutableArrayRef(state).drop_front(2));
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
