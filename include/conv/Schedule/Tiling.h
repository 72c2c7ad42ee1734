// What the three contraction schedules have in common. Each is plain C++, shared by the solvers
// and the emitters, so that whatever is chosen compiles.
#pragma once

#include "conv/Plan/Plan.h"
#include "conv/Plan/Walk.h"
#include "conv/Problem/Target.h"

namespace conv {

/// A walk, cut into tiles of `size` positions.
struct TiledWalk : Walk {
  int64_t size = 1;

  Size tiles() const { return ceilDiv(length(), size); }
};

/// A contraction as a matrix product in tiles. A task is one output tile and its share of steps.
struct Tiling {
  TiledWalk rows, columns, reduction;

  /// The rows for the first input, and the columns for the second.
  TiledWalk &sideOf(size_t input) { return input == 0 ? rows : columns; }
  const TiledWalk &sideOf(size_t input) const { return input == 0 ? rows : columns; }
  /// Tasks are numbered along this input's side first, and then along the batch axes.
  size_t shorterInput() const {
    return rows.length().typical() < columns.length().typical() ? 0 : 1;
  }
  Size tasks(const Nest &nest) const;
  /// At the typical size, as is the next.
  int64_t stepsOfLongestTask(const Nest &nest) const {
    return ceilDiv(reduction.tiles().typical(), nest.volumeOf(Role::Split).typical());
  }
  /// The mean, since phases differ.
  double stepsPerTask(const Nest &nest) const;
};

/// Whether `input` is contiguous along its own side of the product, and not along the reduction.
bool isContiguousAlongSide(const Nest &nest, size_t input);

/// The time of activities that run at once. Their overlap grows with `norm`: at 1 there is none.
double overlapped(std::initializer_list<double> times, double norm);

struct Clocks {
  /// Spent computing, while the tensors pass through memory once.
  double busy = 0;
  /// Spent filling and draining a pipeline, which memory's time does not hide.
  double ramp = 0;
};

/// The time of a launch, times its repeats.
double launchTimeUs(const Nest &nest, const Target &target, Clocks clocks);

} // namespace conv
