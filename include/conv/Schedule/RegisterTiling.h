// A nest without tiles: stencils, copies and sums. One work item keeps a small tile of sums in
// registers and steps through the reduction in tiles too. Within a step everything is unrolled,
// so an element that several products need is loaded once.
#pragma once

#include "conv/Schedule/Tiling.h"

namespace conv {

struct RegisterTiling : RegisterTile {
  int64_t lanes = 1;
  /// Infinite if the tile does not fit the registers.
  double clocks = 0;

  RegisterTiling(const Nest &nest, RegisterTile registerTile, const Target &target);

  int64_t sizeOf(AxisId axis) const { return sizes[axis.index]; }
  /// How far the axis moves from one point of a tile to the next, and from tile to tile.
  int64_t unitOf(AxisId axis) const { return axis == laneAxis ? lanes : 1; }
  int64_t spanOf(AxisId axis) const { return sizeOf(axis) * unitOf(axis); }
  /// The distinct elements, or vectors, of `view` in one tile.
  double elementsOf(const View &view) const;

  struct Counts {
    /// In one tile: its sums, and the terms that a step adds to each.
    double sums = 1, terms = 1;
    /// The work items of a launch, and the steps of each.
    double items = 1, steps = 1;
  };
  Counts countsIn(const Nest &nest) const;
};

/// The few best tilings that hill climbing finds, the fastest first.
std::vector<RegisterTiling> bestRegisterTilings(const Nest &nest, const Target &target);

/// On a GPU, the axis along which a tile's accesses to `view` are vectors, and their width.
struct VectorAccess {
  AxisId axis{};
  int64_t width = 1;

  static VectorAccess widest(const Nest &nest, const View &view);
  VectorAccess within(const RegisterTiling &tiling) const;
};

/// One digit of a work item's number: it takes `count` values, each `step` tiles along `axis`.
struct ItemDigit {
  AxisId axis;
  Size count;
  int64_t step;
};

/// The parallel axes, fastest first, such that neighbouring items touch neighbouring memory.
std::vector<AxisId> itemAxes(const Nest &nest, const Target &target);

/// Who does what, and when.
struct ItemOrder {
  /// Fastest first.
  std::vector<ItemDigit> digits;
  /// The tiles of the reduction.
  Walk steps;

  ItemOrder(const Nest &nest, const RegisterTiling &tiling, const Target &target);
};

} // namespace conv
