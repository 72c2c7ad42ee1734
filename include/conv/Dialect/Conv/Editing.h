// Building conv ops, and changing them in place.
#pragma once

#include "conv/Dialect/Conv/Problems.h"

namespace conv {

/// A tensor, and a letter for each of its dimensions.
struct LaidOut {
  mlir::Value value;
  std::string layout;

  mlir::RankedTensorType type() const { return cast<mlir::RankedTensorType>(value.getType()); }
  bool has(char letter) const { return layout.find(letter) != std::string::npos; }
  unsigned placeOf(char letter) const { return layout.find(letter); }
  int64_t extent(char letter) const { return has(letter) ? type().getDimSize(placeOf(letter)) : 1; }
};

ConvOp createConvOp(mlir::ImplicitLocOpBuilder &b, Direction direction, const Convolution &conv,
                    llvm::ArrayRef<LaidOut> inputs, const LaidOutType &result);
void setConvolution(ConvOp op, const Convolution &conv);

/// The operands of the epilogue are numbered after the inputs.
LaidOut operandOf(ConvOp op, unsigned number);
void setOperand(ConvOp op, unsigned number, const LaidOut &operand);
LaidOut resultOf(ConvOp op);
void setResult(ConvOp op, const LaidOutType &result);

/// f32 for a float, and i32 for an integer.
mlir::Type widened(mlir::Type type);
/// The end of the epilogue. An op without one gains one that does nothing.
YieldOp yieldOf(ConvOp op);
/// The epilogue's argument for `extra`, which is added unless the op has it.
mlir::Value epilogueArgumentFor(ConvOp op, const LaidOut &extra);
void addToResult(ConvOp op, const LaidOut &term);

/// Writes out all that follows the sum: the scaling of integers, and the epilogue on the widened
/// `extras`.
mlir::Value finishSum(mlir::ImplicitLocOpBuilder &b, ConvOp op, mlir::Value sum,
                      mlir::ValueRange extras);

} // namespace conv
