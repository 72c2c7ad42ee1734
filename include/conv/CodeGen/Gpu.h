// The instructions that every GPU has in some form.
#pragma once

#include "conv/CodeGen/Code.h"

namespace conv::gpu {

constexpr unsigned kGlobalSpace = 1, kSharedSpace = 3;

Value blockNumber(Code &code);
Value threadNumber(Code &code);
void syncBlock(Code &code);

} // namespace conv::gpu

namespace conv::amd {

void markKernel(mlir::Operation *function, int64_t threads);
Value blockNumber(Code &code);
Value threadNumber(Code &code);
void syncBlock(Code &code);

/// Adds the 16x16 product of `a` and `b` to `sums`, by MFMA. In lane l, `a` holds 16 bytes of row
/// l % 16 and `b` of column l % 16. `sums` holds four rows, from 4 * (l / 16) on, of that column.
Value multiplyFragments(Code &code, ElementType type, Value a, Value b, Value sums);

} // namespace conv::amd
