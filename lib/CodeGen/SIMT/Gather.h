// One input's loads from global memory.
//
// A run's point is a fixed part, which is worked out before the loop, plus a part that moves with
// the step. Wherever it can be, the moving part is the same for all threads, and so is scalar work.
#pragma once

#include "SharedTile.h"

#include <map>

namespace conv::simt {

class Gather {
public:
  Gather(Kernel &k, const SimtSchedule &schedule, const Task &task, size_t input);

  /// The words of the thread's runs. They are zeros out of bounds, and after the task's last step.
  Values load(Index step) const;
  /// Starts the `part`th of `parts` shares of the thread's copies.
  void copy(Index step, const SharedTile &tile, Index stage, int64_t part, int64_t parts) const;
  /// Where a run starts. Bounds are still to be checked.
  Point pointOf(int64_t run, Index step) const;

private:
  struct Run {
    Point fixed;
    /// Its place in the step's share of a slab, unless the fixed part has that.
    Index place;
    /// In elements.
    Index offset;
    /// A bit for each tap at which the run is out of bounds.
    Value outside;
  };

  Run runAt(Index side, Index slab, Index place) const;
  Point sidePoint(Index side) const;
  void sortBounds();
  bool differsByLane(AxisId axis) const;
  Value tapsOutside(const Point &fixed) const;

  Index offsetAlong(const Walk &walk, const Point &point) const;
  Point movingPart(const Run &run, Index step) const;
  Point joined(const Run &run, const Point &moving) const;
  /// What all threads count their offsets from.
  Value originOf(Index step) const;
  Index offsetOf(const Run &run, const Point &moving) const;
  /// The three parts of a check: the bit of `Run::outside` to look at, what a wave's lanes agree
  /// on, and the rest.
  Value tapOf(const Point &moving) const;
  Condition isWaveInside(const Run &run, const Point &moving, Condition isWanted) const;
  Condition isLaneInside(const Run &run, const Point &moving) const;
  Condition isInside(const Run &run, const Point &moving, Condition isWanted) const;
  std::optional<Values> loadFromBuffer(Index step) const;

  Kernel &k;
  const SimtSchedule &schedule;
  const Task &task;
  size_t input;
  const View &view;
  int64_t runBytes;
  /// One slab of the reduction.
  TiledWalk slab;
  /// Whether the offset grows evenly along the whole reduction.
  bool isFlat;
  /// Whether the tile lies within one row of the side, so that all threads share its divisions.
  bool isWithinRow;
  /// Whether the moving part differs from wave to wave, but not within one.
  bool movesByWave;
  /// The dimensions that a point of the nest can leave: in all steps alike, by a tap, for a whole
  /// wave, or otherwise.
  std::vector<const Dimension *> fixedBounds, tapBounds, waveBounds, movingBounds;
  /// The axes of taps, and how many bits of `Run::outside` a step along each moves.
  std::map<AxisId, int64_t> tapStrides;
  std::vector<Run> runs;
};

} // namespace conv::simt
