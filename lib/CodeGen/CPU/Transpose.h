#pragma once

#include "conv/CodeGen/Code.h"

namespace conv {

/// Transposes as many vectors of 32-bit lanes as each has lanes.
Values transposed(Code &code, Values square);

} // namespace conv
