// The vectors that one task of a CPU contraction reads and writes.
#pragma once

#include "conv/CodeGen/Kernel.h"
#include "conv/Schedule/Cpu.h"

namespace conv {

class TaskWalker {
public:
  /// Gets a vector, the number of its line among those visited, and its place in that line.
  using Visit = llvm::function_ref<void(const Point &, const Lanes &, Index, Index)>;

  TaskWalker(Kernel &k, const CpuSchedule &schedule, Index number)
      : task(k.taskOf(schedule, number)), k(k), schedule(schedule) {}

  /// The positions of the reduction in `step`.
  Index depthOf(Index step) const;
  /// Visits `count` lines of an input's tile, from `first` on: see `CpuSchedule::acrossLines`.
  void forEachInput(size_t input, Index step, Index first, Index count, Visit visit) const;
  /// Visits the rows of the strip that starts at row `first`.
  void forEachOutput(Index first, Visit visit) const;

  Task task;

private:
  void forEachVector(const Point &line, Index number, const TiledWalk &walk, Index tile,
                     int64_t run, Index length, Visit visit) const;

  Kernel &k;
  const CpuSchedule &schedule;
};

} // namespace conv
