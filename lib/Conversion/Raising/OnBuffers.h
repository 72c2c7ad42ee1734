// linalg on memrefs is raised as if on tensors, and the conv op then becomes a call on the memrefs.
#pragma once

#include "conv/Dialect/Conv/Editing.h"

namespace conv {

/// A tensor that stands for `operand` while its op is raised. A tensor stands for itself.
mlir::Value asTensor(mlir::ImplicitLocOpBuilder &b, mlir::Value operand);

/// The op just before `user` if it fills `buffer` with zeros, or null.
mlir::Operation *zeroFillBefore(mlir::Operation *user, mlir::Value buffer);

/// Replaces `op` by a call that writes to what `destination` stands for. Refuses operands that are
/// not views of the memrefs.
void callOnBuffers(mlir::ImplicitLocOpBuilder &b, ConvOp op, mlir::Value destination);

} // namespace conv
