// TOSA has no grouped convolution. Exporters slice the channels, convolve each slice, and
// concatenate the results.
#pragma once

#include "mlir/Dialect/Tosa/IR/TosaOps.h"

namespace conv {

/// TOSA's four convolutions take these, in this order.
enum TosaOperand : uint8_t { Input, Weight, Bias, InputZeroPoint, WeightZeroPoint };

/// The convolution of each group, if `op` concatenates such a set, and else nothing.
llvm::SmallVector<mlir::Operation *> groupsJoinedBy(mlir::Operation *op);

/// That operand of all the groups as one tensor.
mlir::Value joinedOperand(mlir::ImplicitLocOpBuilder &b, llvm::ArrayRef<mlir::Operation *> groups,
                          TosaOperand operand);

} // namespace conv
