// Vectors of 32-bit words that each hold two bf16 or four int8, and their dot products.
#pragma once

#include "conv/CodeGen/Code.h"

namespace conv {

/// `words` with `elements` in place `slot` of each. Lower places are kept, and higher ones zeroed.
Value withElements(Code &code, Value words, Value elements, Index slot);

/// Adds to each lane of `sums` the products of the elements in its word of `x` and of `y`. VNNI
/// takes `x` without a sign, so for int8 each of its elements counts 128 more than it is.
Value addDotProducts(Code &code, Value x, Value y, Value sums);

/// What takes that excess back, given the sums of `addDotProducts` for an `x` of zeros.
Value negated(Code &code, Value sums);

} // namespace conv
