// Rearranging tensors whose dimensions have letters. `g` counts groups.
#pragma once

#include "conv/Dialect/Conv/Editing.h"

namespace conv {

/// The spatial letters of a convolution with this many axes.
inline std::string spatialLetters(size_t axes) { return std::string("dhw").substr(3 - axes); }

LaidOut transposed(mlir::ImplicitLocOpBuilder &b, const LaidOut &tensor, const std::string &layout);

/// Makes one dimension, named `inner`, of `outer` and `inner`.
LaidOut merged(mlir::ImplicitLocOpBuilder &b, LaidOut tensor, char outer, char inner);
/// Puts `g` before `inner`, whose extent is divided by `groups`.
LaidOut split(mlir::ImplicitLocOpBuilder &b, const LaidOut &tensor, char inner, int64_t groups);

/// Adds a last dimension of extent 1 for each of `letters` that the tensor lacks.
LaidOut withUnits(mlir::ImplicitLocOpBuilder &b, const LaidOut &tensor, std::string_view letters);
/// Drops the dimensions, all of extent 1, whose letters are not among `kept`.
LaidOut withoutUnits(mlir::ImplicitLocOpBuilder &b, const LaidOut &tensor, std::string_view kept);

/// Surrounds the tensor with `filler`, or else zeros, by the pads of each spatial axis.
LaidOut padded(mlir::ImplicitLocOpBuilder &b, const LaidOut &tensor, llvm::ArrayRef<Window> windows,
               mlir::Value filler = nullptr);

} // namespace conv
