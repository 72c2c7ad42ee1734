// Reading a convolution from the indexing maps of a linalg op, whether it is named or generic.
#pragma once

#include "conv/Dialect/Conv/Editing.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace conv {

/// The layouts may have a `g` for the groups, and may lack `n`, `c` or `k`.
struct LinalgConvolution {
  LaidOut images, filter, init;
  Convolution conv;
};

/// Whether the op multiplies two inputs, and a window slides over one of them.
bool slidesWindow(mlir::linalg::LinalgOp op);

/// Refuses, with the reason, whatever is not a convolution.
LinalgConvolution readLoops(mlir::linalg::LinalgOp op);

} // namespace conv
