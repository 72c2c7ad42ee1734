#pragma once

#include "conv/Dialect/Conv/ConvOps.h"
#include "conv/Plan/Plan.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace conv {

/// Says on `lowered` how its arguments and its workspace follow from the sizes of a call, and which
/// sizes it takes. `op` takes any size, and is all that its function does.
void stateSizes(mlir::func::FuncOp lowered, ConvOp op, const Plan &plan);

} // namespace conv
