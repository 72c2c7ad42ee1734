// The elementwise ops that follow a convolution.
#pragma once

#include "mlir/IR/Operation.h"

namespace conv {

/// The longest run of ops after `head`, in the order of its block, such that
///  1. `accepts` holds for each, and each uses the result of `head` or of an earlier one;
///  2. no value but the last one's is used by any other op;
///  3. `mayEnd` holds for the last.
/// So SiLU, which uses its input twice, is one tail, and a value with another user ends a tail.
llvm::SmallVector<mlir::Operation *> tailOf(mlir::Operation *head,
                                            llvm::function_ref<bool(mlir::Operation *)> accepts,
                                            llvm::function_ref<bool(mlir::Operation *)> mayEnd);

} // namespace conv
