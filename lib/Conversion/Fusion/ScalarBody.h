// Moving the body of an elementwise linalg op into an epilogue, where every float is an f32.
#pragma once

#include "mlir/IR/Builders.h"

namespace conv {

/// Whether an epilogue can do all that `body` does.
bool fitsEpilogue(mlir::Block &body);

/// Builds `body` on `arguments`, and returns what it yields.
mlir::Value copyBody(mlir::ImplicitLocOpBuilder &b, mlir::Block &body, mlir::ValueRange arguments);

mlir::Value createWidenedConstant(mlir::ImplicitLocOpBuilder &b, mlir::TypedAttr value);

} // namespace conv
