// A contraction on any GPU. A block loads the next step's tiles into registers while it multiplies
// this step's out of shared memory, and each warp keeps a grid of fragments of the sums.
#pragma once

#include "conv/Schedule/Tiling.h"

namespace conv {

/// What a warp multiplies in one go. A lane holds `laneRows` rows of it, and in each of them
/// `laneRuns` runs of `run` neighbouring columns.
struct Fragment {
  int64_t rows, columns, depth;
  int64_t laneRows, laneRuns, run;
  /// For FMA, whose lanes need no order among them, a warp is half of one of AMD's waves.
  int64_t lanes = 32;
};

/// How one input's tile travels to shared memory, and how it lies there.
struct SimtOperand {
  /// Whether neighbouring threads read along the input's side, and not along the reduction.
  bool readsAlongSide = false;
  /// Elements in one global load.
  int64_t width = 1;
  /// Whether the lines in shared memory run along the side.
  bool liesAlongSide = false;
  /// In bytes: from line to line, and from the start of a stage.
  int64_t pitch = 0, offset = 0;
};

struct SimtSchedule : Tiling {
  Engine engine;
  Fragment fragment;
  /// What shared memory holds: FMA widens on the way in.
  ElementType sharedType;
  int64_t warpRows = 1, warpColumns = 1;
  std::array<SimtOperand, 2> operands;
  /// One of the two stages.
  int64_t stageBytes = 0;

  SimtSchedule(const Nest &nest, const Tile &tile);

  int64_t threads() const { return warpRows * warpColumns * fragment.lanes; }
  /// The blocks that a multiprocessor has registers for.
  int64_t resident() const;
  double clocks(const Nest &nest, const Target &target) const;
};

std::vector<Tile> simtTiles(ElementType type, const Target &target, Math math);

} // namespace conv
