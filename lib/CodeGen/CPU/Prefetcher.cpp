#include "Prefetcher.h"

namespace conv {

Prefetcher::Prefetcher(Kernel &k, const CpuSchedule &schedule, Value list, int64_t slots)
    : k(k), schedule(schedule), list(list), slots(slots) {
  // A stray address would do no harm, but cost a walk of the page tables.
  k.loop(slots, [&](Index slot) { k.store(slotAt(slot), list); });
}

Value Prefetcher::slotAt(Index slot) { return k.advance(list, slot, sizeof(void *)); }

void Prefetcher::prefetch(Index slot) { k.prefetch(k.load(slotAt(slot), list.getType())); }

void Prefetcher::append(const View &view, const TiledWalk &along, int64_t run, int64_t lines,
                        llvm::function_ref<void(TaskWalker::Visit)> traverse) {
  int64_t lanes = k.target.lanes, slotsPerLine = ceilDiv(along.size, lanes);
  if (run < lanes || view.strideOf(along.inner()) != 1 || used >= slots)
    return;
  traverse([&](const Point &point, const Lanes &, Index line, Index place) {
    Index slot = line * slotsPerLine + place / lanes + used;
    k.store(slotAt(Index::min(slot, slots)), k.pointerTo(view, point));
  });
  used += lines * slotsPerLine;
}

void Prefetcher::appendInput(const TaskWalker &walker, size_t input, Index step, Index first,
                             int64_t lines) {
  append(k.nest.inputs[input], schedule.alongLines(input), schedule.runOf(input), lines,
         [&](TaskWalker::Visit visit) { walker.forEachInput(input, step, first, lines, visit); });
}

void Prefetcher::planStrip(const TaskWalker &current, Index step, Condition isLastStep,
                           Index strip) {
  int64_t rows = schedule.stripRows;
  if (!schedule.readsAlongSide[0])
    appendInput(current, 0, step, (strip + 1) * rows, rows);
  k.when(isLastStep, [&] {
    append(k.nest.output, schedule.columns, schedule.columnRun, rows,
           [&](TaskWalker::Visit visit) { current.forEachOutput(strip * rows, visit); });
  });

  // The strips share out what the next step packs at its start. Threads take tasks in turn, which
  // makes for a good guess at this one's next.
  TaskWalker next(k, schedule, k.block + Index::select(isLastStep, k.target.computeUnits, 0));
  Index nextStep = Index::select(isLastStep, next.task.firstStep, step + 1);
  for (size_t input = schedule.readsAlongSide[0] ? 0 : 1; input < 2; ++input) {
    int64_t share = ceilDiv(schedule.acrossLines(input).size, ceilDiv(schedule.rows.size, rows));
    appendInput(next, input, nextStep, strip * share, share);
  }
}

} // namespace conv
