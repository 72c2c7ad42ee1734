// A warp's share of a SIMT block's tile, and the one loop that multiplies it.
#pragma once

#include "conv/CodeGen/Kernel.h"
#include "conv/Schedule/Simt.h"

namespace conv::simt {

/// Sums are kept instruction by instruction, in the form in which each takes them.
class WarpTile {
public:
  WarpTile(Kernel &k, const SimtSchedule &schedule);

  Values zeros() const;
  /// Adds the product of one level's fragments, those of the rows first, to `sums`.
  void multiply(llvm::ArrayRef<Value> fragments, Values &sums) const;
  /// The lane's sums as a matrix of scalars, row by row.
  Values arranged(llvm::ArrayRef<Value> sums) const;
  /// The place in the warp's tile of this lane's first row, or column.
  Index firstPlace(size_t input) const;

private:
  /// The operand of the instruction that is the `turn`th along the side and the `deep`th in depth.
  Value operandOf(size_t input, llvm::ArrayRef<Value> fragments, int64_t turn, int64_t deep) const;

  Kernel &k;
  const SimtSchedule &schedule;
  const Fragment &fragment;
  const MatrixInstruction &instruction;
  /// The instructions along each side.
  Cell turns;
  /// The values that hold one instruction's sums: a vector, or its elements.
  int64_t valuesEach;

public:
  const int64_t laneRows, laneColumns;
};

/// Finishes and stores the sums of `task`. The stages of shared memory must be out of use.
void storeTile(Kernel &k, const SimtSchedule &schedule, const Task &task, const WarpTile &warp,
               const Values &sums);

} // namespace conv::simt
