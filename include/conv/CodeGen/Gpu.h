// The instructions that every GPU has in some form.
#pragma once

#include "conv/CodeGen/Code.h"

namespace conv::gpu {

constexpr unsigned kGlobalSpace = 1, kSharedSpace = 3;

Value blockNumber(Code &code);
Value threadNumber(Code &code);
void syncBlock(Code &code);
/// One instruction. An operand is a vector of the words that hold the lane's elements. Those and
/// the sums are in the order of their layouts. The sums of `Engine::Mfma` are one vector.
Values multiply(Code &code, const MatrixInstruction &instruction, Value a, Value b,
                mlir::ValueRange sums);

} // namespace conv::gpu

namespace conv::amd {

void markKernel(mlir::Operation *function, int64_t threads);
Value blockNumber(Code &code);
Value threadNumber(Code &code);
void syncBlock(Code &code);
Values multiply(Code &code, const MatrixInstruction &instruction, Value a, Value b,
                mlir::ValueRange sums);

} // namespace conv::amd
