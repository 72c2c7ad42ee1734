// Between kernel ops and the plain launches, planned or compiled, that they stand for.
#pragma once

#include "conv/Dialect/Kernel/KernelOps.h"
#include "conv/Plan/Plan.h"
#include "conv/Runtime/Executable.h"

namespace conv::kernel {

/// On a function: the offset and the bytes of each part of its workspace that holds only what a
/// launch makes of a constant filter. That launch has the same attribute, as a unit.
constexpr llvm::StringLiteral kKept = "kernel.kept";

/// `offset` bytes into a buffer.
struct Place {
  mlir::Value buffer;
  int64_t offset = 0;
};

/// `bytes` of the workspace, as a buffer of their own. Kernels then hold no offset of it.
mlir::Value buildPart(mlir::ImplicitLocOpBuilder &b, Place start, int64_t bytes);
/// Where a launch's buffer starts: in an argument of the function, or in the scratch.
Place placeOf(mlir::Value buffer);

/// Builds the views and the op of `planned`, whose buffers are numbered as in `places`. The
/// epilogue is left empty.
NestOp buildNest(mlir::ImplicitLocOpBuilder &b, const PlannedLaunch &planned,
                 llvm::ArrayRef<Place> places);

/// The launch of `op`. Its buffers are appended to `buffers`, and numbered by their place there.
PlannedLaunch readNest(NestOp op, llvm::SmallVectorImpl<mlir::Value> &buffers);

CallAsmOp buildCall(mlir::ImplicitLocOpBuilder &b, const AssemblyCall &call,
                    llvm::ArrayRef<Place> places);

LaunchOp buildLaunch(mlir::ImplicitLocOpBuilder &b, const Launch &launch, mlir::ValueRange buffers);
/// Numbers the buffers as `Launch` does. The last of the function's `arguments` is the workspace.
Launch readLaunch(mlir::Operation *op, int64_t arguments);

} // namespace conv::kernel
