// The vectors that one task of a CPU contraction reads and writes.
#pragma once

#include "conv/CodeGen/Kernel.h"
#include "conv/Schedule/Cpu.h"

namespace conv {

/// `point`, moved to where `other` is along the axes of `walk`.
Point movedAlong(Point point, const Walk &walk, const Point &other);

class TaskWalker {
public:
  /// A run's first point, the number of its line among those visited, and its number in that line.
  using VisitRun = llvm::function_ref<void(const Point &, Index, Index)>;
  /// A vector, the number of its line among those visited, and its place in that line.
  using Visit = llvm::function_ref<void(const Point &, const Lanes &, Index, Index)>;

  TaskWalker(Kernel &k, const CpuSchedule &schedule, Index number)
      : task(k.taskOf(schedule, number)), k(k), schedule(schedule) {}

  /// The positions of the reduction in `step`.
  Index depthOf(Index step) const;
  /// Position `place` of the task's rows, for input 0, or of its columns.
  Point onSide(size_t input, Index place) const;

  /// Positions of the reduction that are neighbours in an input: see `CpuSchedule::stretches`.
  struct Stretch {
    Point start;
    /// Its place in the step, and how many of its positions exist.
    Index place, length;
  };
  Index stretchesIn(size_t input, Index step) const;
  Stretch stretchAt(size_t input, Index step, Index number) const;

  /// Visits `count` lines of an input's tile, from `first` on: see `CpuSchedule::acrossLines`.
  /// `run` is the input's run, or its stretch.
  void forEachInputRun(size_t input, int64_t run, Index step, Index first, Index count,
                       VisitRun visit) const;
  void forEachInput(size_t input, Index step, Index first, Index count, Visit visit) const;
  /// Visits the rows of the strip that starts at row `first`.
  void forEachOutputRun(Index first, VisitRun visit) const;
  void forEachOutput(Index first, Visit visit) const;
  /// The vector at `place` among the task's columns, which must not straddle two runs.
  std::pair<Point, Lanes> vectorOfColumns(Index place) const;

  Task task;

private:
  /// The runs of the task's tile along an input's side. Where the side's length is an argument,
  /// those past its end are left out.
  Index runsIn(size_t input, int64_t run) const;
  std::pair<Point, Lanes> vectorAt(Point start, AxisId axis, int64_t run, Index place) const;
  void forEachVector(const Point &start, AxisId axis, int64_t run, Index line, Index number,
                     Visit visit) const;
  /// Visits the vectors of a ragged side's tile, each with its place there. They come in order, so
  /// each overwrites what the one before it stored past the end of its row.
  void
  forEachRaggedVector(size_t input,
                      llvm::function_ref<void(const Point &, const Lanes &, Index)> visit) const;

  Kernel &k;
  const CpuSchedule &schedule;
};

} // namespace conv
