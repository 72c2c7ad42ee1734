// Prologues and tails in a Hopper launch.
#pragma once

#include "conv/Schedule/Hopper.h"
#include "conv/Schedule/MapSchedule.h"

namespace conv {

/// How the consumers of a Hopper launch run its tail. Each warpgroup makes one part of the rows
/// that it owns in a tile. A block that meets the same columns in its next task keeps its sums for
/// that.
struct HopperTail {
  std::string objection;
  /// A lane finishes so many neighbouring columns at once.
  int64_t width = 0;
  int64_t rowsPerUnit = 0, units = 0;
  /// If a block's next task has the same columns, it lies so many tiles of rows further on.
  std::optional<int64_t> tilesToNextTask;
  /// The tiles of rows that add to the same sums.
  int64_t tilesPerSum = 0;
  bool carriesSums = false;
  /// The loads that vary by row, and the pieces of 64 by 64 by which they run ahead of their use.
  int64_t images = 0, piecesAhead = 0;

  /// `plane` is the view of any of the sums, if there is one.
  HopperTail(const Nest &nest, const HopperSchedule &schedule, const View &plane);

private:
  void shareOutRows(const Nest &nest, const HopperSchedule &schedule, const View &plane);
  void fitRegisters(const Nest &nest, const HopperSchedule &schedule);
};

/// The most registers that a lane can put to use for a tail.
inline int64_t registersOf(const Tail &tail) {
  return 32 * sumWordsOf(tail) + 48 * std::ssize(tail.loads) + 8;
}

/// What a consumer needs for a prologue, beside its sums and its addresses.
constexpr int64_t kRewritingRegisters = 24;
/// Why the consumers cannot run the launch's prologue on what TMA has loaded, or nothing.
std::string objectionToRewriting(const Nest &nest, const HopperSchedule &schedule);

} // namespace conv
