// `conv.map` and `conv.view` in upstream's dialects.
#pragma once

#include "mlir/IR/Builders.h"

namespace conv {

/// To f32 or i32, and back as a kernel's store does it.
mlir::Value widenElement(mlir::ImplicitLocOpBuilder &b, mlir::Value element);
mlir::Value narrowElement(mlir::ImplicitLocOpBuilder &b, mlir::Value wide, mlir::Type element);

/// Replaces each map and view under `root`, but for those in calls.
void convertMapsToLinalg(mlir::Operation *root);

} // namespace conv
