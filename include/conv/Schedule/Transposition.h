// A copy, or a sum of a few parts, between tensors that are contiguous along different axes. A
// block of a GPU reads a box in the input's order into shared memory, and writes it in the
// output's. So both sides have wide accesses and whole lines, even where their inner axes are short
// or odd.
#pragma once

#include "conv/Schedule/Tiling.h"

namespace conv {

/// The order in which threads visit the box for one view.
struct BoxPass {
  /// The view's innermost axes, up to the first that the box cuts, with their whole extents.
  Walk along;
  /// The other axes, with the box's sizes.
  Walk across;
  /// The positions of `along` in the box, and those of one access.
  int64_t run = 1, width = 1;

  int64_t accesses() const { return across.length() * run / width; }
  /// Whether one access may run on past the end of the innermost axis.
  bool wraps() const { return along.axes.size() > 1 && along.counts.back() % width != 0; }
};

struct Transposition {
  static constexpr int64_t kThreads = 128;

  /// By axis: the size of a box, and the elements of shared memory that a step moves by.
  Extents box, pitches;
  BoxPass reading, writing;
  /// What shared memory holds.
  ElementType type = ElementType::F32;
  /// If not zero, 16 spare bytes follow each so many, to spread a warp's reads over the banks.
  int64_t bytesBetweenGaps = 0;

  /// Nothing unless this applies, and beats register tiles under the starting rates.
  static std::optional<Transposition> of(const Nest &nest, const Target &target);

  int64_t blocks(const Nest &nest) const;
  int64_t sharedBytes() const;
  double clocks(const Nest &nest, const Target &target) const;
};

} // namespace conv
