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
  int64_t slabs = schedule.slabs();
  Index shared = ptx::sharedAddress(k, k.local, /*dropsRank=*/schedule.clusterBlocks() > 1);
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

  ptx::HeldFactors heldFactors(int64_t slab, int64_t number) const {
    int64_t position = number * schedule.wgmmaDepth, depth = schedule.reduction.size;
    return {loadHeldRows(pipeline, pipeline.offsetOf(0, step, stage),
                         (consumer * slabs + slab) * kWgmmaRows, number),
            matrixAt(schedule, 1, columns, position / depth, position % depth, 0)};
  }

  /// Starts instruction `number` of every slab, on rows that it loads first.
  void startOnHeldRows(llvm::MutableArrayRef<Value> sums, int64_t number) const {
    std::vector<ptx::HeldFactors> products;
    products.reserve(slabs);
    for (int64_t slab = 0; slab < slabs; ++slab)
      products.push_back(heldFactors(slab, number));
    ptx::beginMultiplies(k);
    for (int64_t slab = 0; slab < slabs; ++slab)
      sums[slab] = ptx::multiplyAsync(k, products[slab], sums[slab]);
    ptx::commitMultiplies(k);
  }

  /// Each instruction truncates its sums, so the small products go first, while those are small.
  std::vector<ptx::HeldFactors> tripledFactors(int64_t slab, int64_t first, int64_t end) const {
    std::vector<ptx::HeldFactors> products, large;
    for (int64_t number = first; number < end; ++number) {
      ptx::HeldFactors whole = large.emplace_back(heldFactors(slab, number));
      ptx::HeldFactors &ofRows = products.emplace_back(whole);
      for (Value &word : ofRows.a)
        word = k.element(ptx::pastTf32(k, k.pack(word)), 0);
      ofRows.a = ptx::holdRows(k, ofRows.a);
      products.emplace_back(whole).b.offset += schedule.operands[1].remaindersOffset();
    }
    llvm::append_range(products, large);
    return products;
  }

  /// Starts to sum the instructions of a slab from `first` up to `end`, from zero.
  Value startChain(int64_t slab, int64_t first, int64_t end, Value accumulator) const {
    if (!schedule.triples()) {
      ptx::beginMultiplies(k);
      return multiply(slab, first, end, accumulator, /*restarts=*/true);
    }
    std::vector<ptx::HeldFactors> products = tripledFactors(slab, first, end);
    ptx::beginMultiplies(k);
    return ptx::multiplyAsync(k, products, accumulator, /*restarts=*/true);
  }

  /// Sums each chain in the last accumulator, waits for it, and adds it to its slab's.
  void sumInChains(llvm::MutableArrayRef<Value> sums) const {
    int64_t count = schedule.instructionsPerSlab();
    for (int64_t first = 0; first < count; first += schedule.chain)
      for (int64_t slab = 0; slab < slabs; ++slab) {
        sums.back() = startChain(slab, first, std::min(first + schedule.chain, count), sums.back());
        ptx::commitMultiplies(k);
        ptx::awaitMultiplies(k, 0);
        sums[slab] = ptx::addAccumulators(k, sums[slab], sums.back());
      }
  }
};

} // namespace

/// Hands `stage` back to the producer of each block that its loads reach.
static void release(const Pipeline &pipeline, Index stage, Condition exists = true) {
  Kernel &k = pipeline.k;
  Index lane = k.thread % 32;
  int64_t receivers = pipeline.schedule.receivers();
  k.when(exists & (lane < receivers), [&] {
    Value barrier = pipeline.emptyBarrier(stage);
    ptx::arrive(k, receivers > 1 ? ptx::inBlock(k, barrier, lane) : barrier);
  });
}

static void releasePrevious(const Pipeline &pipeline, const Slot &slot, Condition exists) {
  release(pipeline, Index::select(slot.stage == 0, pipeline.schedule.stages - 1, slot.stage - 1),
          exists);
}

static void storeTile(const Pipeline &pipeline, const Task &task, Index consumer,
                      llvm::ArrayRef<Value> slabs, const EarlyLoads &early) {
  Kernel &k = pipeline.k;
  auto read = [&](Value sums) { return ptx::readAccumulator(k, sums); };
  if (k.nest.tail)
    return storeThroughTail(pipeline, task, consumer, llvm::map_to_vector(slabs, read), early);
  if (pipeline.schedule.clusterParts > 1)
    return storeClusterSums(pipeline, task, consumer, llvm::map_to_vector(slabs, read));
  Index warpRow = task.tile[0] * pipeline.schedule.rows.size +
                  consumer * (std::ssize(slabs) * kWgmmaRows) + k.thread / 32 % 4 * 16;
  for (int64_t slab = 0; slab < std::ssize(slabs); ++slab)
    storeRows(pipeline, task, warpRow + slab * kWgmmaRows, read(slabs[slab]));
}

void consume(const Pipeline &pipeline, Index consumer) {
  Kernel &k = pipeline.k;
  const HopperSchedule &schedule = pipeline.schedule;
  int64_t slabs = schedule.slabs();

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
        release(pipeline, slot.stage);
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
