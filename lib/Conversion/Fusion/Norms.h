// Raising what stands around convolutions to maps and views.
#pragma once

#include "conv/Dialect/Conv/Maps.h"

namespace conv {

/// Makes one view of the concatenation, upsampling and pads that give `input` of `op`.
void raiseView(ConvOp op, unsigned input);

/// Gives a map in the place of `root`, an elementwise op or a sum, and of the elementwise ops
/// before it. Does nothing if a map cannot say it.
void raiseMap(mlir::Operation *root);

/// Finds the means and variances among the sums of `block`, and gives each convolution one tail.
void mergeMaps(mlir::Block &block);

/// A map of `inputs`, whose region is yet to be filled.
MapOp createMap(mlir::ImplicitLocOpBuilder &b, llvm::ArrayRef<LaidOut> inputs,
                llvm::ArrayRef<LaidOut> resultsLike, llvm::ArrayRef<llvm::StringRef> kinds);

} // namespace conv
