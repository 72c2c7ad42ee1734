// Sizes that are arguments, in kernel IR. An op's own numbers and types are those of the typical
// size. Where any of them is a formula, the formulas stand beside them, as `kernel.formulas`.
#pragma once

#include "conv/Plan/Nest.h"
#include "conv/Runtime/Executable.h"
#include "mlir/IR/Operation.h"

namespace conv::kernel {

/// On an op, or on an argument of a function.
constexpr llvm::StringLiteral kFormulas = "kernel.formulas";
/// On a function: the lowest and the highest value of each size of a call.
constexpr llvm::StringLiteral kSizeRanges = "kernel.size_ranges";

/// On a constant of an epilogue, which then stands for alpha, if this is 0, or for beta.
constexpr llvm::StringLiteral kFactor = "kernel.factor";

/// Null if all are constants.
mlir::ArrayAttr formulasAttrOf(mlir::MLIRContext *context, const Sizes &sizes);
Sizes formulasIn(mlir::Attribute attribute);

/// The numbers that may be formulas.
std::vector<Size *> sizesIn(View &view);
std::vector<Size *> sizesIn(std::vector<Axis> &axes);
std::vector<Size *> sizesIn(Launch &launch);

void keepFormulas(mlir::Operation *op, const std::vector<Size *> &sizes);
/// `sizes` hold the op's own numbers.
void restoreFormulas(mlir::Operation *op, const std::vector<Size *> &sizes);

/// What a function or a launch assumes of the sizes.
void keepLimits(mlir::Operation *op, const std::vector<SizeLimit> &limits);
std::vector<SizeLimit> limitsOf(mlir::Operation *op);

void keepArguments(mlir::Operation *op, const std::vector<KernelArgument> &arguments);
std::vector<KernelArgument> argumentsOf(mlir::Operation *op);

} // namespace conv::kernel
