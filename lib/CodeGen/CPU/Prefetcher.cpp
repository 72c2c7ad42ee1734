#include "Prefetcher.h"

namespace conv {

Prefetcher::Prefetcher(Kernel &k, const CpuSchedule &schedule, Value list, int64_t slots)
    : k(k), schedule(schedule), list(list), slots(slots) {
  // A stray address would do no harm, but cost a walk of the page tables.
  k.loop(ceilDiv(slots, kBatch),
         [&](Index batch) { k.store(slotAt(batch * kBatch), k.spread(list, kBatch, 0)); });
}

Value Prefetcher::slotAt(Index slot) { return k.advance(list, slot, sizeof(void *)); }

void Prefetcher::prefetch(Index slot) {
  if (used > 0)
    k.prefetch(k.load(slotAt(slot), list.getType()));
}

void Prefetcher::append(const View &view, const TiledWalk &along, int64_t run, int64_t lines,
                        llvm::function_ref<void(TaskWalker::VisitRun)> traverse) {
  int64_t stride = view.strideOf(along.inner()).typical(), size = bytesOf(view.type);
  if ((stride != 1 && !picksLanes(stride, size)) || run * stride * size < kCacheLineBytes ||
      used >= slots)
    return;
  int64_t slotsPerRun = ceilDiv(run * stride * size, kCacheLineBytes);
  int64_t slotsPerLine = along.size / run * slotsPerRun;
  traverse([&](const Point &point, Index line, Index number) {
    Index first = line * slotsPerLine + number * slotsPerRun + used;
    Value start = k.pointerTo(view, point);
    for (int64_t slot = 0; slot < slotsPerRun; slot += kBatch)
      k.store(slotAt(Index::min(first + slot, slots)),
              k.spread(k.advance(start, slot, kCacheLineBytes), kBatch, kCacheLineBytes));
  });
  used += lines * slotsPerLine;
}

void Prefetcher::appendInput(const TaskWalker &walker, size_t input, Index step, Index first,
                             int64_t lines) {
  const View &view = k.nest.inputs[input];
  int64_t run = std::max(schedule.runOf(input), schedule.stretches.at(input));
  append(view, schedule.alongLines(input), run, lines, [&](TaskWalker::VisitRun visit) {
    walker.forEachInputRun(input, run, step, first, lines, visit);
  });
}

void Prefetcher::planStrip(const TaskWalker &current, Index step, Condition isLastStep,
                           Index strip) {
  int64_t rows = schedule.stripRows;
  // The processor follows rows that are close together as one stream.
  auto hasRowsApart = [&](const View &view) {
    constexpr int64_t kStreamedBytes = 2048;
    return std::abs(view.strideOf(schedule.rows.inner()).typical()) * bytesOf(view.type) >
           kStreamedBytes / rows;
  };
  if (!schedule.readsAlongSide[0] && hasRowsApart(k.nest.inputs[0]))
    appendInput(current, 0, step, (strip + 1) * rows, rows);
  auto appendResults = [&](const View &view) {
    Index first = (strip + (schedule.storesFromRegisters ? 1 : 0)) * rows;
    if (hasRowsApart(view))
      append(view, schedule.columns, schedule.columnRun, rows,
             [&](TaskWalker::VisitRun visit) { current.forEachOutputRun(first, visit); });
  };
  k.when(isLastStep, [&] {
    llvm::for_each(k.nest.epilogueOperands, appendResults);
    appendResults(k.nest.output);
  });

  // The strips share out what the next step packs at its start. A thread takes its tasks in order.
  TaskWalker next(k, schedule, k.block + Index::select(isLastStep, 1, 0));
  Index nextStep = Index::select(isLastStep, next.task.firstStep, step + 1);
  for (size_t input = schedule.readsAlongSide[0] ? 0 : 1; input < 2; ++input) {
    int64_t share = ceilDiv(schedule.acrossLines(input).size, ceilDiv(schedule.rows.size, rows));
    appendInput(next, input, nextStep, strip * share, share);
  }
}

} // namespace conv
