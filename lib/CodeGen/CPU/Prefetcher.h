// Hides a CPU contraction's waits for memory. Before each strip, the cache lines that will soon be
// read or stored are listed, and the register tile prefetches one for each position of its depth.
// In a burst, they would stall as loads do.
#pragma once

#include "TaskWalker.h"

namespace conv {

class Prefetcher {
public:
  static int64_t bytesFor(int64_t slots) { return (slots + kBatch) * int64_t{sizeof(void *)}; }

  /// `list` has the bytes for `slots` addresses. Any more that a strip wants are dropped.
  Prefetcher(Kernel &k, const CpuSchedule &schedule, Value list, int64_t slots);

  void planStrip(const TaskWalker &current, Index step, Condition isLastStep, Index strip);
  void prefetch(Index slot);

private:
  /// The addresses that one store lists.
  static constexpr int64_t kBatch = 8;

  /// Lists the `lines` lines that `traverse` visits, unless their runs are short or scattered.
  void append(const View &view, const TiledWalk &along, int64_t run, int64_t lines,
              llvm::function_ref<void(TaskWalker::VisitRun)> traverse);
  void appendInput(const TaskWalker &walker, size_t input, Index step, Index first, int64_t lines);
  Value slotAt(Index slot);

  Kernel &k;
  const CpuSchedule &schedule;
  Value list;
  int64_t slots, used = 0;
};

} // namespace conv
