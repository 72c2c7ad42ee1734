#include "OnBuffers.h"

#include "Neighbours.h"
#include "conv/Dialect/Conv/Hosting.h"
#include "conv/Problem/Error.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace conv {

Value asTensor(ImplicitLocOpBuilder &b, Value operand) {
  if (auto tensor = dyn_cast<RankedTensorType>(operand.getType()); tensor && !tensor.getEncoding())
    return operand;
  auto buffer = dyn_cast<MemRefType>(operand.getType());
  if (!buffer || !buffer.isStrided() || buffer.getMemorySpace())
    refuse("an operand is neither a tensor without an encoding nor a strided buffer of the host");
  return bufferization::ToTensorOp::create(b, memref::getTensorTypeFromMemRefType(buffer), operand,
                                           /*restrict=*/true);
}

Operation *zeroFillBefore(Operation *user, Value buffer) {
  Operation *before = user->getPrevNode();
  while (before && (isMemoryEffectFree(before) || isa<bufferization::ToTensorOp>(before)))
    before = before->getPrevNode();
  auto fill = dyn_cast_if_present<linalg::FillOp>(before);
  return fill && fill.output() == buffer && isZero(fill.value()) ? before : nullptr;
}

static Value bufferBehind(ImplicitLocOpBuilder &b, Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (isa_and_present<bufferization::ToTensorOp>(op))
    return op->getOperand(0);
  if (auto slice = dyn_cast_if_present<tensor::ExtractSliceOp>(op))
    return memref::SubViewOp::create(b, bufferBehind(b, slice.getSource()), slice.getMixedOffsets(),
                                     slice.getMixedSizes(), slice.getMixedStrides());
  if (auto expansion = dyn_cast_if_present<tensor::ExpandShapeOp>(op))
    return memref::ExpandShapeOp::create(
        b, expansion.getResultType().getShape(), bufferBehind(b, expansion.getSrc()),
        expansion.getReassociationIndices(), expansion.getMixedOutputShape());
  if (auto collapse = dyn_cast_if_present<tensor::CollapseShapeOp>(op)) {
    Value source = bufferBehind(b, collapse.getSrc());
    if (memref::CollapseShapeOp::isGuaranteedCollapsible(cast<MemRefType>(source.getType()),
                                                         collapse.getReassociationIndices()))
      return memref::CollapseShapeOp::create(b, source, collapse.getReassociationIndices());
  }
  refuse("it works on buffers, and its groups or zero points would need further ones");
}

void callOnBuffers(ImplicitLocOpBuilder &b, ConvOp op, Value destination) {
  Value written = bufferBehind(b, destination);
  auto inputs = llvm::map_to_vector(op->getOperands(), [&](Value input) {
    return input == destination ? written : bufferBehind(b, input);
  });
  createCall(b, op, inputs, written);
  op.erase();
}

} // namespace conv
