// Conversions of fp8, which code holds as its bits, by ops that every target has.
#pragma once

#include "conv/CodeGen/Code.h"

namespace conv {

Value widenFloat8(Code &code, Value stored, ElementType type);
/// Rounds to the nearest even, and saturates.
Value narrowToFloat8(Code &code, Value wide, ElementType type);

} // namespace conv
