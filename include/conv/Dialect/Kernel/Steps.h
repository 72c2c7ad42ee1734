// Between kernel ops and the plain steps and launches that they stand for.
#pragma once

#include "conv/Dialect/Kernel/KernelOps.h"
#include "conv/Plan/Plan.h"
#include "conv/Runtime/Executable.h"

namespace conv::kernel {

/// `offset` bytes into a buffer.
struct Place {
  mlir::Value buffer;
  int64_t offset = 0;
};

/// `bytes` of the workspace, as a buffer of their own. Kernels then hold no offset of it.
mlir::Value buildPart(mlir::ImplicitLocOpBuilder &b, Place start, int64_t bytes);
/// Where a launch's buffer starts: in an argument of the function, or in the scratch.
Place placeOf(mlir::Value buffer);

/// Builds the views and the op of `step`, whose buffers are numbered as in `places`. The epilogue
/// is left empty.
NestOp buildStep(mlir::ImplicitLocOpBuilder &b, const Step &step, llvm::ArrayRef<Place> places);

/// The step of `op`. Its buffers are appended to `buffers`, and numbered by their place there.
Step readStep(NestOp op, llvm::SmallVectorImpl<mlir::Value> &buffers);

CallAsmOp buildCall(mlir::ImplicitLocOpBuilder &b, const AssemblyCall &call,
                    llvm::ArrayRef<Place> places);

LaunchOp buildLaunch(mlir::ImplicitLocOpBuilder &b, const Launch &launch, mlir::ValueRange buffers);
/// Numbers the buffers as `Launch` does. The last of the function's `arguments` is the workspace.
Launch readLaunch(mlir::Operation *op, int64_t arguments);

} // namespace conv::kernel
