// Ops whose kernels are to serve other sizes than those of their types: see
// conv/Problem/AnySizes.h.
#pragma once

#include "conv/Dialect/Conv/ConvOps.h"
#include "conv/Problem/AnySizes.h"

namespace conv {

/// On an op: an `array<i64>` of the sizes that are arguments, where 0 is the batch.
constexpr llvm::StringLiteral kAnySizes = "conv.any_sizes";
/// Beside that: an i64 that divides the last size, at every call.
constexpr llvm::StringLiteral kWidthMultiple = "conv.width_multiple";
/// Beside it too: an i64 that the last size never exceeds.
constexpr llvm::StringLiteral kWidthLimit = "conv.width_limit";

inline bool takesAnySize(ConvOp op) { return op->hasAttr(kAnySizes); }
/// Makes all the sizes of a static op arguments or, if it cannot take any, warns.
void markAnySizes(ConvOp op);
/// Refuses a list that `op` cannot have.
void checkAnySizes(mlir::Operation *op, mlir::Attribute attribute);
/// For either of the two attributes of the width.
void checkWidthPromise(mlir::Operation *op, mlir::NamedAttribute attribute);

/// The op's sizes: a symbol for each that is an argument, and a constant for any other.
Sizes symbolsOf(ConvOp op);
/// An operand of `op` or its result, in the order of its type, at these sizes. Throws
/// `NeedsExactSizes` if the sizes move it and it is not packed.
Tensor storedTensorAt(ConvOp op, mlir::Value tensor, const Sizes &sizes);
/// What solvers see: `staticProblemOf`, with formulas if the op takes any size.
Problem generalProblemOf(ConvOp op);

/// The sizes of an op that may have dynamic extents. Those that its types leave open are dynamic.
Extents statedSizesOf(ConvOp op);
/// Gives the tensors of `op` the types of these sizes. Nothing else may use them.
void resize(ConvOp op, const Extents &sizes);

} // namespace conv
