// A contraction on sm_90a. Blocks are persistent. One thread keeps a ring of stages full through
// TMA, while one to three warpgroups multiply them with wgmma and store the sums. Where TMA cannot
// load an input, whole warpgroups gather it, and take the stages in turns.
#pragma once

#include "conv/Schedule/Gather.h"
#include "conv/Schedule/TmaLoad.h"

namespace conv {

constexpr int64_t kWarpgroupSize = 128;
/// One wgmma instruction takes 64 rows, 32 bytes deep. It takes f32 as TF32.
constexpr int64_t kWgmmaRows = 64;
constexpr int64_t wgmmaDepthOf(ElementType type) { return 32 / bytesOf(type); }
/// Whether wgmma takes an operand whose lines do not run along the reduction.
constexpr bool wgmmaTransposes(ElementType type) { return isHalf(type); }
/// Whether threads can transpose the rows' input on its way from shared memory to wgmma.
constexpr bool threadsTranspose(ElementType type) { return type == ElementType::F32; }
/// A warp's sums pass through 16 rows of shared memory on their way out. 16 spare bytes spread the
/// rows over the banks.
constexpr int64_t kTransposedColumns = 64, kTransposedBytes = 2 * kTransposedColumns;
constexpr int64_t kTransposePitch = kTransposedBytes + 16;
/// The cache writes whole sectors about three times as fast as parts of them.
constexpr int64_t kSectorBytes = 32;
constexpr int64_t kTransposeBytesPerWarp = 16 * kTransposePitch;

/// One input's part of a step: for each tap, `panels` panels, each of `panelLines` swizzled lines.
struct HopperOperand {
  ElementType type = ElementType::F16;
  /// Unless it is gathered.
  TmaLoad load;
  std::optional<Gather> gather;
  /// Whether lines run along the input's side ("MN-major"), and not along the reduction.
  bool liesAlongSide = false;
  int64_t lineLength = 0, boxLines = 0;
  int64_t panels = 0, panelLines = 0;
  /// One for each tap that a step takes, unless this is the input that slides.
  int64_t copies = 1;
  /// Whether the panels are followed by as many that hold what TF32 leaves of each element.
  bool hasRemainders = false;
  /// Whether the two blocks of a cluster take turns to load it for both.
  bool isMulticast = false;
  /// If the input is the same in all of a block's tasks, shared memory keeps every step of it.
  bool isKept = false;
  /// Where its first stage, or its first step, lies.
  int64_t offset = 0;

  int64_t elementBytes() const { return bytesOf(type); }
  int64_t lineBytes() const { return lineLength * elementBytes(); }
  int64_t panelBytes() const { return roundUp(panelLines * lineBytes(), 1024); }
  int64_t remaindersOffset() const { return copies * panels * panelBytes(); }
  int64_t stepBytes() const { return remaindersOffset() * (hasRemainders ? 2 : 1); }
  int64_t loadedLines() const { return copies * panels * panelLines; }
};

/// Patch reuse. Neighbouring taps along the width read the same pixels, `shift` lines further on,
/// so a stage holds them once, with a halo. If the taps are summed over, one step takes them all.
/// In a weight gradient they lie along the input's side, and one panel serves as one for each.
struct Slide {
  size_t input = 0;
  AxisId axis;
  int64_t taps = 1, shift = 0;
  bool isAlongSide = false;
  /// Whether each patch lies in one row of pixels, which then needs no gap after it.
  bool staysInRow = false;

  int64_t firstTap() const { return shift < 0 ? taps - 1 : 0; }
  int64_t halo() const { return (taps - 1) * std::abs(shift); }
  int64_t firstLineOf(int64_t tap) const { return tap * shift + (shift < 0 ? halo() : 0); }
};

struct HopperSchedule : Tiling {
  std::array<HopperOperand, 2> operands;
  /// The positions of the reduction that one instruction takes.
  int64_t wgmmaDepth = 0;
  /// If not zero, so many instructions sum into registers of their own, which are then added to the
  /// rest ("promotion").
  int64_t chain = 0;
  std::optional<Slide> slide;
  int64_t consumers = 1, producers = 1, resident = 1;
  /// If over 1, so many blocks take a part each of one task, and no other.
  int64_t clusterParts = 1;
  /// What each thread of a role has, if the roles trade registers.
  int64_t consumerRegisters = 0, producerRegisters = 0;
  /// Only if a role needs them, since such a kernel cannot be kept as machine code.
  bool movesRegisters = false;
  /// The blocks that the device runs at once.
  int64_t slots = 1;
  int64_t stages = 0;
  /// If over 1, so many steps take the same channels at one tap after another. The reduction's own
  /// order has all channels of a tap first.
  int64_t tapsInTurn = 1;
  /// Whether sums are transposed through shared memory, to be stored in whole lines.
  bool transposesOutput = false;
  /// Whether they are then cut where the output's sectors start. Each row of shared memory begins
  /// with a sector that is carried over from the columns before.
  bool realigns = false;
  int64_t transposePitch = kTransposePitch;
  /// Whether sums are transposed where the rows are contiguous, and not the columns.
  bool storesAlongRows = false;

  /// Nothing if TMA cannot load an input that is not gathered, or the tile does not fit a
  /// multiprocessor.
  static std::optional<HopperSchedule> of(const Nest &nest, const Tile &tile, const Target &target);

  /// The slide, if it is `input` that slides, and else one of a single tap.
  Slide slideOf(size_t input) const { return slide && slide->input == input ? *slide : Slide(); }
  /// The taps that a step sums over.
  int64_t taps() const { return slide && !slide->isAlongSide ? slide->taps : 1; }
  /// The instructions of a step, for each 64 rows.
  int64_t instructionsPerSlab() const { return taps() * reduction.size / wgmmaDepth; }
  /// What the blocks are dealt: tasks, or their parts.
  Size jobs(const Nest &nest) const { return tasks(nest) * clusterParts; }
  Size blocks(const Nest &nest) const {
    return clusterParts > 1 ? jobs(nest) : leastOf(tasks(nest), slots);
  }
  /// The blocks that one load reaches.
  int64_t receivers() const { return operands[0].isMulticast || operands[1].isMulticast ? 2 : 1; }
  int64_t clusterBlocks() const { return clusterParts * receivers(); }
  /// Whether x * w is x' * w' + x' * (w - w') + (x - x') * w', where x' and w' are cut to TF32.
  /// Threads split the rows in their registers, and the columns as they gather them.
  bool triples() const { return operands[1].hasRemainders; }
  int64_t threads() const { return (consumers + producers) * kWarpgroupSize; }
  bool gathers() const { return operands[0].gather || operands[1].gather; }
  bool usesTma() const { return !operands[0].gather || !operands[1].gather; }
  /// Whether wgmma takes the rows from registers, where threads transpose or split them.
  bool holdsRows() const {
    return triples() || (operands[0].liesAlongSide && !wgmmaTransposes(operands[0].type));
  }
  int64_t roomFor(const HopperOperand &operand) const {
    return operand.stepBytes() * (operand.isKept ? reduction.tiles() : Size(stages));
  }
  int64_t transposeOffset() const { return roomFor(operands[0]) + roomFor(operands[1]); }
  int64_t barrierOffset() const;
  int64_t sharedBytes() const { return barrierOffset() + stages * 16; }
  /// What a step's gathers ask of the first-level cache, over the size that shared memory leaves
  /// it.
  double cachefulsPerStep() const;
  int64_t registersAtLaunch() const;
  /// Of a consumer.
  int64_t slabs() const { return rows.size / kWgmmaRows / consumers; }
  int64_t registersForSums() const {
    // Held rows take 4 registers in each of two instructions, or twice that throughout a chain.
    int64_t held = triples() ? 8 * chain : holdsRows() ? 8 * slabs() : 0;
    return (slabs() + (chain > 0 ? 1 : 0)) * columns.size / 2 + held;
  }

  Clocks clocks(const Nest &nest, const Target &target) const;
};

/// Whether some phases of a stride have no tap, and only store zeros.
bool hasIdlePhases(const Nest &nest);

/// The tiles worth trying on `nest`. Not all of them need have a schedule.
std::vector<Tile> hopperTiles(const Nest &nest);
/// The same for tiles that gather one input or both.
std::vector<Tile> gatheringTiles(const Nest &nest);
/// The same for tiles that make each product of f32 from three of TF32.
std::vector<Tile> triplingTiles(const Nest &nest);
/// `tiles`, and their variants in clusters that are worth trying on a device of so many `units`.
std::vector<Tile> withClusters(const Nest &nest, std::vector<Tile> tiles, int64_t units);
/// Whether `tile` is one of all those, on some device.
bool isHopperTile(const Nest &nest, const Tile &tile);

} // namespace conv
