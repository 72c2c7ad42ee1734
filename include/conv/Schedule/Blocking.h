// A nest without tiles: stencils, copies and sums. One work item keeps a small block of sums in
// registers and steps through the reduction in blocks too. Within a step everything is unrolled,
// so an element that several products need is loaded once.
#pragma once

#include "conv/Schedule/Tiling.h"

namespace conv {

struct Blocking {
  /// Points in a block, by axis. Along the lane axis a point is a whole vector.
  Extents sizes;
  /// On the CPU, the axis that the lanes of a vector follow.
  std::optional<AxisId> laneAxis;
  int64_t lanes = 1;
  double clocks = 0;

  /// The best blocking that hill climbing finds.
  static Blocking of(const Nest &nest, const Target &target);

  int64_t sizeOf(AxisId axis) const { return sizes[axis.index]; }
  /// How far the axis moves from one point of a block to the next, and from block to block.
  int64_t unitOf(AxisId axis) const { return axis == laneAxis ? lanes : 1; }
  int64_t spanOf(AxisId axis) const { return sizeOf(axis) * unitOf(axis); }
};

/// On a GPU, the axis along which a block's accesses to `view` are vectors, and their width.
struct VectorAccess {
  AxisId axis{};
  int64_t width = 1;

  static VectorAccess widest(const Nest &nest, const View &view);
  VectorAccess within(const Blocking &blocking) const;
};

/// One digit of a work item's number: it takes `count` values, each `step` blocks along `axis`.
struct ItemDigit {
  AxisId axis;
  int64_t count, step;
};

/// The digits, fastest first, such that neighbouring items touch neighbouring memory.
std::vector<ItemDigit> itemDigits(const Nest &nest, const Blocking &blocking, const Target &target);

} // namespace conv
