// The layouts of a driver line, as MIOpen and rocMLIR spell them.
#pragma once

#include "conv/Problem/Tensor.h"

namespace conv {

/// Reads "NHWC", "kyxc" or "N01GC", the value of `flag`. Nothing means channels first. A "G" stands
/// for the outer part of the dimension `grouped`, which `groups` divides.
Order readLayout(std::string_view flag, std::string_view layout, const Extents &extents,
                 size_t grouped, int64_t groups);

} // namespace conv
