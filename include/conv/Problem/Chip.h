// The table of GPUs. Code asks what a chip has, and never what it is called.
#pragma once

#include "conv/Problem/MatrixInstruction.h"

namespace conv {

enum class Vendor : uint8_t { Cpu, Nvidia, Amd };

struct RatedInstruction {
  /// Its name in the table of matrix instructions.
  std::string_view name;
  /// Multiply-adds, for each unit and clock.
  double perClock = 0;
};

/// What chips of one design share. Sizes are for one multiprocessor or compute unit.
struct ChipFamily {
  Vendor vendor;
  int64_t waveSize;
  /// The most that one block may have.
  int64_t sharedBytes;
  /// Of f32, without AMD's packed and dual forms.
  double fmaPerClock;
  /// At most one for each type.
  std::array<RatedInstruction, 6> instructions{};
  /// Of 32 bits.
  int64_t registers = 64 << 10;
  /// Whether a thread can start a copy from global to shared memory, and go on.
  bool copiesAsynchronously = false;
  /// Whether a kernel may start while the one before it ends, and wait before its first access.
  bool overlapsLaunches = false;
  /// With TMA to feed it.
  bool hasWgmma = false;
  /// Whether a read of shared memory can transpose 16-bit elements, for `Feed::DepthVectors`.
  bool transposesOnReading = false;
  /// Of shared memory, and the lanes whose reads of 16 bytes are served together with lane 0's.
  int64_t banks = 32;
  uint32_t wideReadLanes = 0xff;
  /// The least that the nearest cache fetches.
  int64_t fetchBytes = 32;
  /// The last word of the descriptor of AMD's buffer loads, or zero if we use none.
  uint32_t bufferFormat = 0;
};

/// A chip, with the figures of a typical card. The clock and the bandwidth are those that it keeps
/// up under load, somewhat below the published peaks.
struct Chip {
  std::string_view name;
  const ChipFamily &family;
  int64_t units, memoryGiB;
  double megahertz, gigabytesPerSecond;
  /// NVIDIA's: the oldest PTX that knows the chip and all that we emit, as 80 for 8.0, and the
  /// letters that may follow the name.
  int ptxVersion = 0;
  std::string_view suffixes;
};

/// NVIDIA's, the oldest first, and then AMD's.
std::span<const Chip> allChips();

} // namespace conv
