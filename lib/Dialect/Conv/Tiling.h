// Upstream's TilingInterface. An op has a parallel loop for each dimension of its result, and a
// tile is the same op on slices of its operands.
#pragma once

#include "mlir/IR/MLIRContext.h"

namespace conv {

void attachTiling(mlir::MLIRContext &context);

} // namespace conv
