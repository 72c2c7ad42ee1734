// Whether the emitter of a convolution's launch can run a tail, and how it then shares out the
// sums.
#pragma once

#include "conv/Schedule/Hopper.h"
#include "conv/Schedule/MapSchedule.h"

namespace conv {

struct TailFit {
  /// Why it cannot, or nothing.
  std::string objection;
  /// The parts that the emitter makes of each sum. It numbers them by the last dimension of a sum's
  /// view, whose axis it sets.
  int64_t units = 1;
  /// Axes that the sums run along but the emitter does not merge: each point makes further parts.
  std::vector<AxisId> unmerged;
  /// What it spends on each element beside the region.
  double instructions = 0;
};

/// `plane` is a view of the sums with no parts, of which there are `words`.
TailFit fitTail(const PlannedLaunch &planned, const View &plane, int64_t words,
                const Target &target);

/// On Hopper each consumer warpgroup makes one part of the rows that it owns in a tile.
inline int64_t rowsPerUnit(const HopperSchedule &schedule) {
  return schedule.rows.size / schedule.consumers;
}
/// A lane finishes this many neighbouring columns at once.
constexpr int64_t kTailColumns = 8;
/// What a lane needs for them, roughly.
inline int64_t registersOf(const Tail &tail) {
  return kTailColumns * (1 + sumWordsOf(tail) + 2 * std::ssize(tail.loads));
}

} // namespace conv
