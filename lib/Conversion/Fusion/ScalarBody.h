// Moving the body of an elementwise linalg op into an epilogue, where every float is an f32.
#pragma once

#include "mlir/IR/Builders.h"

namespace conv {

/// Whether an epilogue can do all that `body` does.
bool fitsEpilogue(mlir::Block &body);

/// Builds `body` on `arguments`, and returns what it yields. Its casts to 16 bits still round, but
/// for a last one whose result `isStored`, since the store does that.
mlir::Value copyBody(mlir::ImplicitLocOpBuilder &b, mlir::Block &body, mlir::ValueRange arguments,
                     bool isStored);

mlir::Value createWidenedConstant(mlir::ImplicitLocOpBuilder &b, mlir::TypedAttr value);

} // namespace conv
