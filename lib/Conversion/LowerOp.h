// Lowering one conv op, once its tensors have places.
#pragma once

#include "conv/Dialect/Conv/ConvOps.h"
#include "conv/Dialect/Kernel/Launches.h"

namespace conv {

/// Builds the launches of `plan`, with the epilogue of `op` on the one that finishes the result.
llvm::SmallVector<kernel::NestOp> buildPlan(mlir::ImplicitLocOpBuilder &b, ConvOp op,
                                            const Plan &plan, llvm::ArrayRef<kernel::Place> places);

} // namespace conv
