// NumPy's .npy files.
#pragma once

#include "conv/Trial/HostTensor.h"

namespace conv {

/// Fills `tensor` from the file at `path`, which must have its shape. Floats of any width are
/// rounded to a float tensor, and integers that fit are taken by any tensor.
void readNpy(const std::string &path, HostTensor &tensor);
void parseNpy(std::string_view bytes, HostTensor &tensor);

/// NumPy has no bf16, so that is written as f32.
void writeNpy(const std::string &path, const HostTensor &tensor);

} // namespace conv
