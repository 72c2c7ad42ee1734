// A map in a launch of its own. A thread stays at one point of the batch axes and streams along the
// row axes, so what is the same in all rows is loaded once. It keeps its sums in registers. The
// threads of a block then merge theirs in a tree, and the block stores one part.
#pragma once

#include "conv/Schedule/Tiling.h"

namespace conv {

/// The threads that share a block's sums: `across` points of them, each summed by `along` threads.
struct SumTeam {
  int64_t across = 1, along = 1;
  /// Whether neighbouring threads share a point.
  bool alongIsFaster = false;

  /// Whole waves of any GPU. Those past the team are idle.
  int64_t threads() const { return roundUp(across * along, 64); }
};

/// Up to 32 of `runs` points, in pieces that leave few threads idle and start at whole sectors.
int64_t pointsAcross(int64_t runs);

/// The most f32 values that a tail keeps for each point of its sums.
int64_t sumWordsOf(const Tail &tail);

/// Whether `axis` changes which element `view` names, be it through a stretch.
bool movesView(const Nest &nest, AxisId axis, const View &view);

struct MapSchedule {
  Walk kept, rows;
  /// A thread takes `width` positions at once, along the walk that memory follows.
  int64_t width = 1;
  SumTeam team;
  /// The runs that a thread loads before it stores any.
  int64_t unroll = 1;
  /// The shares of the rows. With sums, the nest's split axis says how many there are, and
  /// `wantedParts` how many there should be.
  int64_t parts = 1, wantedParts = 1;
  int64_t sharedBytes = 0;

  MapSchedule(const Nest &nest, const Target &target);

  bool runsAlongRows() const { return team.alongIsFaster; }
  const Walk &runWalk() const { return runsAlongRows() ? rows : kept; }
  int64_t keptRuns() const { return kept.length() / (runsAlongRows() ? 1 : width); }
  int64_t rowRuns() const { return rows.length() / (runsAlongRows() ? width : 1); }
  int64_t keptTiles() const { return ceilDiv(keptRuns(), team.across); }
  /// The turns of a thread's loop.
  int64_t steps() const { return ceilDiv(rowRuns(), parts * team.along * unroll); }
};

/// The time of a map's launch, whose region takes `operations` instructions for each element.
double mapTimeUs(const Nest &nest, double operations, const Target &target);
/// The time that so many more instructions take, if all lanes of the device share them.
double instructionsUs(double instructions, const Target &target);

} // namespace conv
