// Recognising the epilogues that prebuilt kernels can apply, and what the others cost.
#pragma once

#include "conv/Problem/Problem.h"
#include "mlir/IR/Region.h"

namespace conv {

/// For an op of a scalar region.
double instructionsOf(mlir::Operation &op);

EpilogueSummary summarize(mlir::Region &epilogue, const Problem &problem);

} // namespace conv
