// The layouts of the tensors that pass from one conv op to others, and that no one else sees.
#pragma once

#include "conv/Dialect/Conv/ConvOps.h"

namespace conv {

/// Puts their channels last, if the sum of `estimateUs` over the ops that they touch falls by that.
/// They change together, since one alone would leave its neighbours with mixed layouts.
void chooseLayouts(mlir::Operation *root, llvm::function_ref<double(ConvOp)> estimateUs);

} // namespace conv
