// The kernel ops of a step: a conv op with its prologues and its tail, a map, or a view.
#pragma once

#include "conv/Dialect/Conv/Maps.h"
#include "conv/Dialect/Kernel/Launches.h"

namespace conv {

/// `places` are those of the plan's buffers.
llvm::SmallVector<kernel::NestOp> buildStep(mlir::ImplicitLocOpBuilder &b, const Step &step,
                                            const StepPlan &planned,
                                            llvm::ArrayRef<kernel::Place> places);

} // namespace conv
