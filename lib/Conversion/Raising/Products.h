// Reading the body of a linalg op that sums products.
#pragma once

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace conv {

/// How the body takes the elements of one input.
struct Multiplicand {
  bool isUnsigned = false;
  /// An i32 that it subtracts, built before the op, or null.
  mlir::Value zeroPoint;
};

/// Those of the first two inputs. Refuses a body that does not add their product to the result.
std::array<Multiplicand, 2> readProduct(mlir::ImplicitLocOpBuilder &b, mlir::linalg::LinalgOp op);

} // namespace conv
