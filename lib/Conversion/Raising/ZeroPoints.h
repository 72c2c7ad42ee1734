// Quantized convolutions. Kernels multiply the stored integers, and the epilogue takes away what
// the zero points add. In wrapping i32 arithmetic, this is exact:
//
//   sum (x - zx)(w - zw)  =  sum x w  -  zw sum x  -  zx sum (w - zw)
#pragma once

#include "conv/Dialect/Conv/Editing.h"

namespace conv {

/// Scalars of i32. Null stands for zero.
struct ZeroPoints {
  mlir::Value images, filter;
};

/// Makes the forward `op` on i8 the convolution of the differences from the zero points. Its
/// padding counts as stored zeros, but a transposed op has nothing between its pixels.
void subtractZeroPoints(mlir::ImplicitLocOpBuilder &b, ConvOp op, const ZeroPoints &points);

/// Takes 128 from each element of a tensor of unsigned bytes, and from its zero point.
void makeSigned(mlir::ImplicitLocOpBuilder &b, LaidOut &tensor, mlir::Value &zeroPoint);

} // namespace conv
