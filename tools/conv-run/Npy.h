// NumPy's .npy files.
#pragma once

#include "conv/Trial/HostTensor.h"

namespace conv {

/// Reads a file with the shape of `argument`, whose dynamic extents it settles. Floats of any width
/// are rounded to a float tensor, and integers that fit are taken by any tensor.
HostTensor readNpy(const std::string &path, const Tensor &argument);
HostTensor parseNpy(std::string_view bytes, const Tensor &argument);

/// NumPy has no bf16, so that is written as f32.
void writeNpy(const std::string &path, const HostTensor &tensor);

} // namespace conv
