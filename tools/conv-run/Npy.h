// NumPy's .npy files.
#pragma once

#include "HostArray.h"

namespace conv {

/// Reads a file with the shape of `argument`, whose dynamic extents it settles. Floats of any width
/// are rounded to a float array, and integers that fit are taken by any array.
HostArray readNpy(const std::string &path, const ArrayType &argument);
HostArray parseNpy(std::string_view bytes, const ArrayType &argument);

/// NumPy has no bf16, so that is written as f32.
void writeNpy(const std::string &path, const HostArray &array);

} // namespace conv
