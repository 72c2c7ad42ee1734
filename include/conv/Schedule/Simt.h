// A contraction on any GPU. A block loads later steps' tiles while it multiplies this step's out of
// shared memory, and each warp keeps a grid of fragments of the sums.
//
// Every size here is a power of two. So each bit of a thread's number moves its places in a tile by
// a step of its own, and a place is the thread's part plus a constant.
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
  /// The runs of neighbouring lines that a thread transposes together.
  int64_t stack = 1;
  /// Whether it goes there by asynchronous copies, and not through registers.
  bool isCopied = false;
  /// In bytes, from the start of a stage.
  int64_t offset = 0;

  bool isTransposed() const { return readsAlongSide != liesAlongSide; }
};

/// How a warp's sums pass through shared memory, so that a lane stores wide runs of them.
struct SimtOutput {
  static constexpr int64_t kRows = 16;
  /// Elements in one global store.
  int64_t width = 1;
  /// Whether they are finished first. Otherwise the epilogue's operands load in wide runs too.
  bool isFinishedFirst = false;
  /// In bytes, from row to row. Zero if lanes store their own sums.
  int64_t pitch = 0;
};

struct SimtSchedule : Tiling {
  Fragment fragment;
  /// The chip's multiply-adds for each clock, with the fragment's instruction.
  double productsPerClock;
  int64_t warpRows = 1, warpColumns = 1;
  std::array<SimtOperand, 2> operands;
  SimtOutput output;
  /// Whether no step straddles two rows of the reduction, so that all threads share its divisions.
  bool hasWholeSteps = false;
  /// Otherwise a step takes equal shares of this many slabs of the reduction. A thread's runs, or a
  /// wave's lanes, are then at one place of different slabs, and share their divisions.
  int64_t slabs = 1;
  /// The bits of a depth that choose the slab.
  int64_t slabBits = 0;
  bool hasOneStep = false;
  /// With one stage, a step has two barriers.
  int64_t stages = 2, stageBytes = 0;
  /// Whether a warp reads a stage's first fragments while it multiplies the last of the one before.
  bool looksAhead = false;
  /// An estimate, for one thread.
  int64_t registers = 0;
  /// Whether a thread is likely to lack registers.
  bool spills = false;
  /// The blocks that a multiprocessor has registers and shared memory for.
  int64_t resident = 1;

  SimtSchedule(const Nest &nest, const Tile &tile, const Target &target);

  /// What shared memory holds: FMA widens on the way in.
  ElementType sharedType() const { return fragment.instruction->type; }
  bool copies() const { return operands[0].isCopied || operands[1].isCopied; }
  int64_t warps() const { return warpRows * warpColumns; }
  int64_t threads() const { return warps() * fragment.instruction->lanes; }
  int64_t sharedBytes() const;
  /// The fragments that lie behind one another in a stage.
  int64_t levels() const { return reduction.size / fragment.depth; }

  /// A warp's share of the rows, or of the columns, and where that of `thread` starts.
  int64_t warpSide(size_t input) const;
  int64_t warpStart(size_t input, int64_t thread) const;
  /// The global loads of one thread in one step, and where each starts in the input's tile.
  int64_t runsOf(size_t input) const;
  Cell spotOf(size_t input, int64_t thread, int64_t run) const;
  /// The slab that a depth of a stage comes from, and its place in the step's share of that.
  Cell slabOf(int64_t depth) const;
  /// Whether the `lanes` of a wave all load from one place of their slabs.
  bool sharesPlace(size_t input, int64_t lanes) const;

  double clocks(const Nest &nest, const Target &target) const;

private:
  SimtSchedule(const Nest &nest, const Tile &tile, const Target &target, RatedInstruction rated);

  bool halveWarpTile();
  void planOperands(const Nest &nest, const ChipFamily &family);
  void planSlabs(const Nest &nest, const ChipFamily &family);
  void planOutput(const Nest &nest, const ChipFamily &family);
  void planStages(const ChipFamily &family);
};

/// The tiles of the chip's matrix instruction for `type`, if it has one that `math` admits.
std::vector<Tile> simtTiles(ElementType type, const Target &target, Math math);
/// Those of plain multiply-adds, which every chip has.
std::vector<Tile> fmaTiles(ElementType type, const Target &target);

} // namespace conv
