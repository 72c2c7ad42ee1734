// How a long transform is shared out: see conv/Plan/LongSpectra.h. A block takes one tile, and
// keeps it in local memory between the passes. A thread takes a line of a pass or, on the CPU, a
// vector of neighbouring lines.
#pragma once

#include "conv/Schedule/Tiling.h"

namespace conv {

struct LongTransformSchedule {
  Walk tiles;
  int64_t length;
  Extents radices;
  int64_t lanes, threads = 1;

  LongTransformSchedule(const Nest &nest, const Target &target);

  /// The longest transform that local memory holds.
  static int64_t longestOn(const Target &target);

  /// From one element of a line to the next.
  int64_t spanOf(size_t pass) const;
  int64_t linesOf(size_t pass) const;
  /// The real parts, or the imaginary ones. A spare value after each line of the last pass keeps
  /// the banks apart.
  int64_t planeValues() const;
  int64_t localBytes() const { return 2 * planeValues() * bytesOf(ElementType::F32); }
  double clocks(const Nest &nest, const Target &target) const;
};

/// The clocks of a transform, short or long.
double transformClocks(const Nest &nest, const Transform &transform, const Target &target);

} // namespace conv
