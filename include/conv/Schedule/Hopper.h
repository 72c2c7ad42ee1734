// A contraction on sm_90a. Blocks are persistent. One thread keeps a ring of stages full through
// TMA, while one to three warpgroups multiply them with wgmma and store the sums.
#pragma once

#include "conv/Schedule/Tiling.h"
#include "conv/Schedule/TmaLoad.h"

namespace conv {

constexpr int64_t kWarpgroupSize = 128;
/// The rows and the depth of one wgmma instruction on 16-bit types.
constexpr int64_t kWgmmaRows = 64, kWgmmaDepth = 16;
/// A warp's sums pass through 16 rows of this many bytes on their way out: 64 columns, and 16
/// bytes that spread the rows over the banks.
constexpr int64_t kStagingPitch = 144, kStagingBytesPerWarp = 16 * kStagingPitch;

/// One input's part of a stage: for each tap, `panels` panels, each of `panelLines` swizzled lines.
struct HopperOperand {
  TmaLoad load;
  /// Whether lines run along the input's side ("MN-major"), and not along the reduction.
  bool liesAlongSide = false;
  int64_t lineLength = 0, boxLines = 0;
  int64_t panels = 0, panelLines = 0;
  /// The copies in a stage: one for each tap of the slide, unless this is the input that slides.
  int64_t copies = 1;
  int64_t offset = 0;

  int64_t lineBytes() const { return lineLength * 2; }
  int64_t panelBytes() const { return roundUp(panelLines * lineBytes(), 1024); }
  int64_t loadedLines() const { return copies * panels * panelLines; }
};

/// Patch reuse. Neighbouring taps along the width read the same pixels, `shift` lines further on,
/// so a stage holds them once, with a halo. The tap axis then leaves the reduction walk.
struct Slide {
  AxisId axis;
  int64_t taps = 1, shift = 0;

  int64_t halo() const { return (taps - 1) * std::abs(shift); }
  int64_t firstLineOf(int64_t tap) const { return tap * shift + (shift < 0 ? halo() : 0); }
};

struct HopperSchedule : Tiling {
  std::array<HopperOperand, 2> operands;
  std::optional<Slide> slide;
  int64_t consumers = 1, resident = 1;
  int64_t stages = 0, stageBytes = 0;
  /// Whether sums are transposed through shared memory, to be stored in whole lines.
  bool stagesOutput = false;

  /// Nothing if TMA cannot load the inputs, or the tile does not fit a multiprocessor.
  static std::optional<HopperSchedule> of(const Nest &nest, const Tile &tile);

  int64_t taps() const { return slide ? slide->taps : 1; }
  int64_t threads() const { return (consumers + 1) * kWarpgroupSize; }
  int64_t loadedBytes() const;
  int64_t stagingOffset() const { return stages * stageBytes; }
  int64_t barrierOffset() const;
  int64_t sharedBytes() const { return barrierOffset() + stages * 16; }
  /// What the producer keeps of its registers, and what each consumer has with the rest.
  static constexpr int64_t kProducerRegisters = 40;
  int64_t consumerRegisters() const;

  double clocks(const Nest &nest, const Target &target) const;
};

/// The tiles worth trying on `nest`. Not all of them need have a schedule.
std::vector<Tile> hopperTiles(const Nest &nest);

} // namespace conv
