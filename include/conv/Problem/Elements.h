// The values of a tensor's elements, on the host.
#pragma once

#include "conv/Problem/Tensor.h"

namespace conv {

double decode(ElementType type, const std::byte *element);
/// Rounds to the nearest even; bf16 by way of f32, as PyTorch does. fp8 saturates.
void encode(ElementType type, double value, std::byte *element);

/// Steps `index` through `extents` in row-major order. Returns false after the last.
bool advance(Extents &index, const Extents &extents);

} // namespace conv
