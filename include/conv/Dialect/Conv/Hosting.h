// What the conv dialect offers a host compiler.
#pragma once

#include "conv/Dialect/Conv/ConvOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace conv {

/// Adds shape reification and bufferization to the ops.
void registerInterfaces(mlir::DialectRegistry &registry);

/// The extents of the result, in the order of its type. Reports an error if the operands leave a
/// dynamic one open.
std::optional<llvm::SmallVector<mlir::OpFoldResult>> resultExtentsOf(mlir::OpBuilder &b, ConvOp op);

/// Replaces each conv op under `root`, but for those in calls, by what `build` makes of it and its
/// result's extents.
mlir::LogicalResult
replaceConvOps(mlir::Operation *root,
               llvm::function_ref<mlir::Value(ConvOp, llvm::ArrayRef<mlir::OpFoldResult>)> build);

/// The call that computes what `op` does into `destination`.
CallOp createCall(mlir::OpBuilder &b, ConvOp op, mlir::Value destination);
/// The same on other `inputs`, which may be buffers.
CallOp createCall(mlir::OpBuilder &b, ConvOp op, mlir::ValueRange inputs, mlir::Value destination);
/// The call that computes one result of a map or a view into `destination`.
CallOp createCall(mlir::OpBuilder &b, mlir::OpResult result, mlir::Value destination);
/// Gives a body to each call under `root` that was stored as text.
void upgradeCalls(mlir::Operation *root);
/// Replaces each call under `root` by its conv ops.
void inlineCalls(mlir::Operation *root);
/// Erases `call`, and its destination if that is a `tensor.empty` which nothing else uses.
void eraseCall(CallOp call);
/// Whether the types of a call settle the extents and the strides of its operands.
bool isKnownAhead(CallOp call);

/// Whether the module needs no host: its functions have static shapes, and return what their conv
/// ops compute.
bool standsAlone(mlir::ModuleOp module);

} // namespace conv
