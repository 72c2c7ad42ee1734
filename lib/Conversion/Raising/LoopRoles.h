// Reading a convolution from the indexing maps of a linalg op, whether it is named or generic.
#pragma once

#include "ZeroPoints.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace conv {

/// The layouts may have a `g` for the groups, and may lack `n`, `c` or `k`. The filter or the
/// initial value lacks a spatial axis whose extent of 1 was folded away.
struct LinalgConvolution {
  LaidOut images, filter, init;
  Convolution conv;
  ZeroPoints zeroPoints;
};

/// Whether the op sums products of two inputs, and either a window slides over one of them, or the
/// op is a generic that applies one matrix to the pixels along several axes.
bool looksConvolved(mlir::linalg::LinalgOp op);

/// Refuses, with the reason, whatever is not a convolution. The operands become signed tensors.
LinalgConvolution readLoops(mlir::ImplicitLocOpBuilder &b, mlir::linalg::LinalgOp op);

} // namespace conv
