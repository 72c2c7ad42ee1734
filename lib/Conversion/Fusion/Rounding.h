// Rounding to a 16-bit float, in the f32 and integer ops that an epilogue has.
#pragma once

#include "mlir/IR/Builders.h"

namespace conv {

/// The f32 that equals `value` rounded to the nearest even f16 or bf16.
mlir::Value roundedTo(mlir::ImplicitLocOpBuilder &b, mlir::FloatType type, mlir::Value value);

} // namespace conv
