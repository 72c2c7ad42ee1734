#include "conv/Dialect/Conv/Diagnostics.h"
#include "conv/Dialect/Conv/Editing.h"
#include "conv/Dialect/Conv/Hosting.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace conv {

static AffineExpr outputExtent(const Convolution &conv, Window window, AffineExpr input,
                               AffineExpr taps) {
  if (conv.paddingMode == PaddingMode::Same)
    return input.ceilDiv(window.stride);
  int64_t pads = window.padLow + window.padHigh;
  AffineExpr span = (taps - 1) * window.dilation + 1;
  if (conv.transposed)
    return (input - 1) * window.stride + span + (window.outputPad - pads);
  return (input + pads - span).floorDiv(window.stride) + 1;
}

/// Null where several extents of a gradient would fit its operands.
static OpFoldResult impliedExtent(OpBuilder &b, ConvOp op, char letter) {
  auto extentOf = [&](unsigned operand, char along) {
    LaidOut tensor = operandOf(op, operand);
    return tensor::getMixedSize(b, op.getLoc(), tensor.value, tensor.placeOf(along));
  };
  auto compute = [&](AffineExpr formula, ArrayRef<OpFoldResult> values) {
    return affine::makeComposedFoldedAffineApply(b, op.getLoc(), formula, values);
  };
  AffineExpr first = b.getAffineSymbolExpr(0), second = b.getAffineSymbolExpr(1);
  Convolution conv = op.getConvolution();
  Direction direction = op.getDirection();
  if (letter == 'n' || direction == Direction::BackwardBias)
    return extentOf(0, letter);
  if (direction == Direction::BackwardWeights && letter == 'k')
    return extentOf(conv.transposed ? 0 : 1, 'c');
  if (direction == Direction::BackwardWeights && letter == 'c')
    return compute(first.floorDiv(conv.groups), extentOf(conv.transposed ? 1 : 0, 'c'));
  if (direction == Direction::BackwardWeights)
    return nullptr;
  bool isForward = direction == Direction::Forward;
  if (letter == 'c' && isForward != conv.transposed)
    return extentOf(1, 'k');
  if (letter == 'c')
    return compute(first * conv.groups, extentOf(1, 'c'));
  if (!isForward)
    return nullptr;
  const Window &window = conv.windows.rbegin()[StringRef("whd").find(letter)];
  return compute(outputExtent(conv, window, first, second),
                 {extentOf(0, letter), extentOf(1, letter)});
}

std::optional<SmallVector<OpFoldResult>> resultExtentsOf(OpBuilder &b, ConvOp op) {
  LaidOut result = resultOf(op);
  SmallVector<OpFoldResult> extents;
  for (auto [letter, extent] : llvm::zip(result.layout, result.type().getShape())) {
    if (extent != kDynamic) {
      extents.push_back(b.getIndexAttr(extent));
      continue;
    }
    OpFoldResult implied = impliedExtent(b, op, letter);
    if (!implied) {
      op->emitOpError("has a dynamic extent along ")
          << std::string{letter} << ", which its operands do not determine";
      return std::nullopt;
    }
    // Upstream expects a value for each extent that the type leaves dynamic.
    extents.push_back(getValueOrCreateConstantIndexOp(b, op.getLoc(), implied));
  }
  return extents;
}

LogicalResult replaceConvOps(Operation *root,
                             function_ref<Value(ConvOp, ArrayRef<OpFoldResult>)> build) {
  bool isWhole = true;
  root->walk([&](ConvOp op) {
    if (isa<CallOp>(op->getParentOp()))
      return;
    OpBuilder b(op);
    std::optional<SmallVector<OpFoldResult>> extents = resultExtentsOf(b, op);
    isWhole &= extents && succeeded(reportErrors(op.getLoc(), [&, &known = *extents] {
                 op->getResult(0).replaceAllUsesWith(build(op, known));
                 op.erase();
               }));
  });
  return success(isWhole);
}

} // namespace conv
