// A warp's share of a SIMT block's tile, and the one loop that multiplies it.
#pragma once

#include "conv/CodeGen/Kernel.h"
#include "conv/Schedule/Simt.h"

namespace conv {

/// The element of `input`'s tile in shared memory.
Value sharedAt(Kernel &k, const SimtSchedule &schedule, size_t input, Index stage, Index side,
               Index deep);

class WarpTile {
public:
  WarpTile(Kernel &k, const SimtSchedule &schedule);

  /// Adds the product of a stage to `sums`.
  void multiply(Index stage, Values &sums);
  /// The place in the block's tile of this lane's `number`th row, or column.
  Index placeOf(size_t input, int64_t number) const;

private:
  /// A coordinate of a layout, for the lane that runs.
  Index ofThisLane(llvm::function_ref<int64_t(int64_t)> coordinateOf, int64_t spread) const;
  /// This lane's part of each fragment along the warp's side, in registers.
  std::vector<Values> loadFragments(size_t input, Index stage, int64_t deep);
  /// The operand of the instruction that is the `turn`th along the side and the `level`th in depth.
  Value operandOf(size_t input, const std::vector<Values> &fragments, int64_t turn, int64_t level);

  Kernel &k;
  const SimtSchedule &schedule;
  const Fragment &fragment;
  const MatrixInstruction &instruction;
  Index lane;
  Cell extent;
  std::array<Index, 2> start;
  /// The instructions along each side.
  Cell turns;

public:
  /// A lane's sums form a matrix of this size, row by row.
  const int64_t laneRows, laneColumns;
};

} // namespace conv
