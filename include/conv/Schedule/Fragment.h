// What a warp of the SIMT emitter loads in one go, and the instructions that this feeds.
#pragma once

#include "conv/Problem/Arithmetic.h"
#include "conv/Problem/MatrixInstruction.h"

namespace conv {

/// All in the tile's terms: input 0 gives the rows, and input 1 the columns.
struct Fragment {
  const MatrixInstruction *instruction;
  /// Whether the inputs change places in the instruction, so that a lane's neighbouring sums are
  /// neighbouring columns.
  bool exchanges = false;
  /// How many times the instruction's extent a lane's load spans, along the sides and in depth.
  /// Instructions that share a load take its elements in turn.
  int64_t sideSpread = 1, depthSpread = 1;
  Cell sides{};
  int64_t depth = 0;
  /// The rows, and the columns, that lane 0 has sums in after one instruction, in order.
  std::array<Extents, 2> offsets;
  /// The neighbouring columns that a lane holds.
  int64_t run = 1;

  explicit Fragment(const MatrixInstruction &instruction);

  const Layout &layoutOf(size_t input) const { return instruction->operands.at(input ^ exchanges); }
  int64_t instructionSide(size_t input) const { return instruction->sides.at(input ^ exchanges); }
  /// The bytes of a lane's part, and of each read of it from a tile that lies this way.
  int64_t laneBytes(size_t input) const;
  int64_t readBytes(bool liesAlongSide) const;
  /// The place that a lane's first read names.
  Cell readOf(size_t input, int64_t lane, bool liesAlongSide) const;
  Cell placeOfSum(int64_t lane, int64_t element) const;
  /// How far the `number`th of a lane's rows or columns lies from its first.
  int64_t offsetOf(size_t input, int64_t number) const;
};

} // namespace conv
