// Moving the elementwise ops that compute an epilogue's operands into the epilogue.
#pragma once

#include "conv/Dialect/Conv/ConvOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace conv {

/// A launch has room for only so many buffers.
constexpr size_t kMostExtras = 16;

/// Whether a conv op can take a tensor of this type as it is.
bool isPlainTensor(mlir::Type type);
/// Whether each dimension of `operand` follows one loop, or has the extent 1.
bool isIndexedPlainly(mlir::linalg::LinalgOp loops, mlir::OpOperand &operand);
/// An epilogue takes an i8 as an i32, but the body that is moved there expects it as it was.
mlir::Value narrowedElement(mlir::ImplicitLocOpBuilder &b, mlir::Value element, mlir::Value tensor);

/// Takes in the ops that only `op` uses, such as a batch norm's rsqrt(variance + epsilon). Those on
/// constants stay, for the host to fold.
void fuseProducers(ConvOp op);

} // namespace conv
