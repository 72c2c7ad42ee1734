// Whether the emitter of a convolution's launch can run a tail, and how it then shares out the
// sums.
#pragma once

#include "conv/Schedule/Hopper.h"
#include "conv/Schedule/MapSchedule.h"
#include "conv/Schedule/RegisterTiling.h"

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

/// `plane` is a view of the sums with no parts. The launch's tail has the kinds of its sums
/// already, but not their views.
TailFit fitTail(const PlannedLaunch &planned, const View &plane, const Target &target);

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

/// What a consumer needs for a prologue, beside its sums and its addresses.
constexpr int64_t kRewritingRegisters = 24;
/// Why the consumers cannot run the launch's prologue on what TMA has loaded, or nothing.
std::string objectionToRewriting(const Nest &nest, const HopperSchedule &schedule);

/// The time of a launch whose prologue or tail takes so many more `instructions`.
double timeWithUs(const PlannedLaunch &planned, double instructions, const Target &target);

/// How the threads of a stencil on a GPU run its tail. Each block makes one part.
struct StencilTail {
  std::string objection;
  /// The runs in which a tile is finished.
  VectorAccess vector;
  /// The digits of an item's number that the sums keep apart, and the others. Fastest first.
  std::vector<ItemDigit> kept, summed;
  SumTeam team;
  /// The tiles that a thread takes.
  int64_t steps = 1;
  int64_t units = 1, sharedBytes = 0;

  StencilTail(const Nest &nest, const RegisterTiling &tiling, const View &plane,
              const Target &target);

  static int64_t countOf(const std::vector<ItemDigit> &digits);
  int64_t keptTiles() const { return ceilDiv(countOf(kept), team.across); }
};

/// The most registers that a lane can put to use for a tail.
inline int64_t registersOf(const Tail &tail) {
  return 32 * sumWordsOf(tail) + 48 * std::ssize(tail.loads) + 8;
}

} // namespace conv
