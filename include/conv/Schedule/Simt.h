// A contraction on any GPU. A block loads a later step's tiles while it multiplies this step's
// out of shared memory, and each warp keeps a grid of fragments of the sums.
#pragma once

#include "conv/Schedule/Fragment.h"
#include "conv/Schedule/Tiling.h"

namespace conv {

/// How one input's tile travels to shared memory, and how it lies there.
struct SimtOperand {
  /// Whether neighbouring threads read along the input's side, and not along the reduction.
  bool readsAlongSide = false;
  /// Elements in one global load.
  int64_t width = 1;
  /// Whether the lines in shared memory run along the side.
  bool liesAlongSide = false;
  /// Whether it goes there by asynchronous copies, and not through registers.
  bool isCopied = false;
  /// In bytes: from line to line, and from the start of a stage.
  int64_t pitch = 0, offset = 0;
};

struct SimtSchedule : Tiling {
  Fragment fragment;
  /// The chip's multiply-adds for each clock, with the fragment's instruction.
  double productsPerClock;
  int64_t warpRows = 1, warpColumns = 1;
  std::array<SimtOperand, 2> operands;
  int64_t stages = 2, stageBytes = 0;
  /// The blocks that a multiprocessor has registers for.
  int64_t resident = 1;

  SimtSchedule(const Nest &nest, const Tile &tile, const Target &target);

  /// What shared memory holds: FMA widens on the way in.
  ElementType sharedType() const { return fragment.instruction->type; }
  bool copies() const { return operands[0].isCopied || operands[1].isCopied; }
  int64_t threads() const { return warpRows * warpColumns * fragment.instruction->lanes; }
  double clocks(const Nest &nest, const Target &target) const;

private:
  SimtSchedule(const Nest &nest, const Tile &tile, const Target &target, RatedInstruction rated);
};

/// The tiles of the chip's matrix instruction for `type`, if it has one that `math` admits.
std::vector<Tile> simtTiles(ElementType type, const Target &target, Math math);
/// Those of plain multiply-adds, which every chip has.
std::vector<Tile> fmaTiles(ElementType type, const Target &target);

} // namespace conv
