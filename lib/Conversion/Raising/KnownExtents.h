// What can be proved about dynamic extents, from the arithmetic that a host wrote for them.
#pragma once

#include "conv/Dialect/Conv/Editing.h"

namespace conv {

/// Gives extents as formulas. Whatever it cannot see through is a symbol.
class KnownExtents {
public:
  explicit KnownExtents(mlir::MLIRContext *context) : context(context) {}

  mlir::AffineExpr of(mlir::Value tensor, int64_t dim);
  /// 1 if the tensor lacks that dimension.
  mlir::AffineExpr of(const LaidOut &tensor, char letter);
  mlir::AffineExpr ofNumber(mlir::OpFoldResult number);

  /// The value of `formula`, if it is the same on every run.
  std::optional<int64_t> constant(mlir::AffineExpr formula) const;

private:
  /// These give null for what they do not understand.
  mlir::AffineExpr deriveExtent(mlir::Value tensor, int64_t dim);
  mlir::AffineExpr deriveNumber(mlir::Value number);
  mlir::AffineExpr remembered(mlir::Value value, int64_t dim,
                              llvm::function_ref<mlir::AffineExpr()> derive);

  mlir::MLIRContext *context;
  /// By a tensor and a dimension, or by a number and -1.
  llvm::DenseMap<std::pair<mlir::Value, int64_t>, mlir::AffineExpr> formulas;
  unsigned symbols = 0;
};

} // namespace conv
