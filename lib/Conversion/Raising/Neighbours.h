// Folding the ops around a convolution into it.
#pragma once

#include "../Reshape.h"

namespace conv {

/// The value of every element of a scalar or a tensor, if it is one constant.
mlir::TypedAttr uniformValueOf(mlir::Value value);
bool isZero(mlir::Value value);

/// Steps from `tensor` back past transposes.
void peelTransposes(LaidOut &tensor);
/// Steps from `images` back past transposes, and past zero pads, which `conv` takes over.
void peelImages(LaidOut &images, Convolution &conv);

/// Folds the pads, transposes and broadcasts before `op`, and the transposes and crops after it.
void foldNeighbours(ConvOp op);

/// Cancels the reshapes that undo each other, computes extents from operands, and drops dead ops.
void tidyUp(mlir::Operation *root);

/// Raises each op for which `isCandidate` holds. `raise` gives the replacement of its result, if it
/// has one, or throws an `Error`, which becomes a remark.
void raiseEach(
    mlir::Operation *root, llvm::function_ref<bool(mlir::Operation *)> isCandidate,
    llvm::function_ref<mlir::Value(mlir::ImplicitLocOpBuilder &, mlir::Operation *)> raise);

} // namespace conv
