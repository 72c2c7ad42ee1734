// The verifiers that the four ops share.
#pragma once

#include "conv/Dialect/Conv/ConvOps.h"

namespace conv {

mlir::LogicalResult verifyShapes(ConvOp op);
mlir::LogicalResult verifyEpilogue(ConvOp op);

} // namespace conv
