// Recognising the epilogues that prebuilt kernels can apply.
#pragma once

#include "conv/Problem/Problem.h"
#include "mlir/IR/Region.h"

namespace conv {

EpilogueSummary summarize(mlir::Region &epilogue, const Problem &problem);

} // namespace conv
