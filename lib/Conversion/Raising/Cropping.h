// linalg reads as much of the images as its result needs, and a conv op all that it can.
#pragma once

#include "LoopRoles.h"

namespace conv {

/// Crops along each axis with a dynamic extent, unless the result provably has all the outputs.
void cropDynamicAxes(mlir::ImplicitLocOpBuilder &b, LinalgConvolution &it);

/// Crops along the other axes: first the padding, and then the images.
void cropStaticAxes(mlir::ImplicitLocOpBuilder &b, LinalgConvolution &it);

} // namespace conv
