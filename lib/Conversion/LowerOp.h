// Lowering one conv op, once its tensors have places.
#pragma once

#include "conv/Dialect/Conv/ConvOps.h"
#include "conv/Dialect/Kernel/Launches.h"

namespace conv {

/// The plan of the solver and config that `op` names.
Plan planOf(ConvOp op, TargetAttr target);

/// Builds the launches of `plan`, with the epilogue of `op` on the one that finishes the result.
void buildPlan(mlir::ImplicitLocOpBuilder &b, ConvOp op, const Plan &plan,
               llvm::ArrayRef<kernel::Place> places);

} // namespace conv
