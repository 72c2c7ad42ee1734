#include "Rewrite.h"
#include "Tail.h"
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

namespace {

/// A warpgroup's work on one stage. It owns some slabs of 64 rows, each with its accumulator.
struct StageWork {
  const Pipeline &pipeline;
  Index step, stage, consumer;

  Kernel &k = pipeline.k;
  const HopperSchedule &schedule = pipeline.schedule;
  int64_t slabs = schedule.rows.size / kWgmmaRows / schedule.consumers;
  Index shared = ptx::sharedAddress(k, k.local);
  Index rows = shared + pipeline.offsetOf(0, step, stage) +
               consumer * sideOffset(schedule, 0, slabs *kWgmmaRows);
  Index columns = shared + pipeline.offsetOf(1, step, stage);

  /// Starts the instructions of a slab from `first` up to `end`.
  Value multiply(int64_t slab, int64_t first, int64_t end, Value accumulator, bool restarts) const {
    std::vector<ptx::SharedFactors> products;
    for (int64_t number = first; number < end; ++number) {
      int64_t position = number * schedule.wgmmaDepth;
      int64_t tap = position / schedule.reduction.size, deep = position % schedule.reduction.size;
      products.push_back({matrixAt(schedule, 0, rows, tap, deep, slab * kWgmmaRows),
                          matrixAt(schedule, 1, columns, tap, deep, 0)});
    }
    return ptx::multiplyAsync(k, k.nest.inputs[0].type, products, accumulator, restarts);
  }

  /// The multiplies stay in flight while the next stage's are issued.
  void start(llvm::MutableArrayRef<Value> sums) const {
    ptx::beginMultiplies(k);
    // Several slabs take turns.
    int64_t count = schedule.instructionsPerSlab(), turn = slabs == 1 ? count : 1;
    for (int64_t first = 0; first < count; first += turn)
      for (int64_t slab = 0; slab < slabs; ++slab)
        sums[slab] = multiply(slab, first, first + turn, sums[slab], /*restarts=*/false);
    ptx::commitMultiplies(k);
  }

  /// Starts instruction `number` of every slab, on rows that it loads first.
  void startOnHeldRows(llvm::MutableArrayRef<Value> sums, int64_t number) const {
    int64_t position = number * schedule.wgmmaDepth;
    int64_t tap = position / schedule.reduction.size, deep = position % schedule.reduction.size;
    const HopperOperand &operand = schedule.operands[0];
    Index panels = pipeline.offsetOf(0, step, stage) + tap * operand.panels * operand.panelBytes();
    std::vector<Values> held;
    held.reserve(slabs);
    for (int64_t slab = 0; slab < slabs; ++slab)
      held.push_back(loadHeldRows(pipeline, panels, (consumer * slabs + slab) * kWgmmaRows, deep));
    ptx::beginMultiplies(k);
    for (int64_t slab = 0; slab < slabs; ++slab)
      sums[slab] = ptx::multiplyAsync(k, held[slab], matrixAt(schedule, 1, columns, tap, deep, 0),
                                      sums[slab]);
    ptx::commitMultiplies(k);
  }

  /// Sums each chain in the last accumulator, waits for it, and adds it to its slab's.
  void sumInChains(llvm::MutableArrayRef<Value> sums) const {
    int64_t count = schedule.instructionsPerSlab();
    for (int64_t first = 0; first < count; first += schedule.chain)
      for (int64_t slab = 0; slab < slabs; ++slab) {
        ptx::beginMultiplies(k);
        sums.back() = multiply(slab, first, std::min(first + schedule.chain, count), sums.back(),
                               /*restarts=*/true);
        ptx::commitMultiplies(k);
        ptx::awaitMultiplies(k, 0);
        sums[slab] = ptx::addAccumulators(k, sums[slab], sums.back());
      }
  }
};

} // namespace

/// Hands the stage before `slot` back to the producer.
static void releasePrevious(const Pipeline &pipeline, const Slot &slot, Condition exists) {
  Kernel &k = pipeline.k;
  k.when(exists & (k.thread % 32 == 0), [&] {
    Index previous = Index::select(slot.stage == 0, pipeline.schedule.stages - 1, slot.stage - 1);
    ptx::arrive(k, pipeline.emptyBarrier(previous));
  });
}

static void storeTile(const Pipeline &pipeline, const Task &task, Index consumer,
                      llvm::ArrayRef<Value> slabs, const EarlyLoads &early) {
  Kernel &k = pipeline.k;
  auto read = [&](Value sums) { return ptx::readAccumulator(k, sums); };
  if (k.nest.tail)
    return storeThroughTail(pipeline, task, consumer, llvm::map_to_vector(slabs, read), early);
  Index warpRow = task.tile[0] * pipeline.schedule.rows.size +
                  consumer * (std::ssize(slabs) * kWgmmaRows) + k.thread / 32 % 4 * 16;
  for (int64_t slab = 0; slab < std::ssize(slabs); ++slab)
    storeRows(pipeline, task, warpRow + slab * kWgmmaRows, read(slabs[slab]));
}

void consume(const Pipeline &pipeline, Index consumer) {
  Kernel &k = pipeline.k;
  const HopperSchedule &schedule = pipeline.schedule;
  int64_t slabs = schedule.rows.size / kWgmmaRows / schedule.consumers;

  pipeline.forEachTask({0, 0}, [&](const Task &task, const Slot &first, Condition) {
    EarlyLoads early = k.nest.tail ? beginTail(pipeline, task, consumer) : EarlyLoads();
    Values start = pipeline.carry(first);
    for (int64_t slab = 0; slab < slabs + (schedule.chain > 0 ? 1 : 0); ++slab)
      start.push_back(
          ptx::zeroAccumulator(k, k.nest.sumType(), schedule.columns.size,
                               schedule.chain > 0 ? std::optional(slab) : std::nullopt));

    Values end = k.loop(task.firstStep, task.endStep, 1, start, [&](Index step, Values state) {
      Slot slot = pipeline.carried(state);
      ptx::awaitBarrier(k, pipeline.fullBarrier(slot.stage), slot.parity);
      if (k.nest.prologue)
        rewriteStage(pipeline, task, step, slot.stage, consumer);
      StageWork work{pipeline, step, slot.stage, consumer};
      if (schedule.chain > 0) {
        work.sumInChains(llvm::MutableArrayRef(state).drop_front(2));
        k.when(k.thread % 32 == 0, [&] { ptx::arrive(k, pipeline.emptyBarrier(slot.stage)); });
      } else if (schedule.holdsRows()) {
        // An instruction's rows are loaded while the one before it runs, unless that is itself.
        int64_t count = schedule.instructionsPerSlab();
        for (int64_t instruction = 0; instruction < count; ++instruction) {
          work.startOnHeldRows(llvm::MutableArrayRef(state).drop_front(2), instruction);
          ptx::awaitMultiplies(k, count > 1 ? 1 : 0);
          if (instruction == 0)
            releasePrevious(pipeline, slot, task.firstStep < step);
        }
      } else {
        work.start(llvm::MutableArrayRef(state).drop_front(2));
        ptx::awaitMultiplies(k, 1);
        releasePrevious(pipeline, slot, task.firstStep < step);
      }
      llvm::copy(pipeline.carry(pipeline.next(slot)), state.begin());
      return state;
    });
    ptx::awaitMultiplies(k, 0);
    Slot last = pipeline.carried(end);
    if (schedule.chain == 0)
      releasePrevious(pipeline, last, task.firstStep < task.endStep);

    storeTile(pipeline, task, consumer, llvm::ArrayRef(end).slice(2, slabs), early);
    return last;
  });
}

} // namespace conv::hopper
