// linalg has no transposed convolution, so exporters spread the images out among zeros. Some do
// the same to a filter, to dilate it.
#pragma once

#include "LoopRoles.h"

namespace conv {

/// These take the operands once their groups have been merged into their channels.
void foldSpreadFilter(LinalgConvolution &it);
void foldSpreadImages(mlir::ImplicitLocOpBuilder &b, LinalgConvolution &it);

/// Gives `conv` one more axis of a transposed convolution, whose result is lengthened by `before`
/// and `after`, or cropped where they are negative. A conv op's pads only crop, so this returns the
/// pixels of zeros that the images need in order to have enough to crop.
Window addTransposedAxis(Convolution &conv, int64_t stride, int64_t dilation, int64_t before,
                         int64_t after);

} // namespace conv
