#include "conv/Dialect/Conv/ConvOps.h"
#include "conv/Passes.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace conv {

#define GEN_PASS_DEF_INFERSHAPESPASS
#include "conv/Passes.h.inc"

static LogicalResult refineResult(InferShapedTypeOpInterface op) {
  SmallVector<ShapedTypeComponents> inferred;
  if (failed(op.inferReturnTypeComponents(op.getContext(), op.getLoc(), op->getOperands(),
                                          op->getRawDictionaryAttrs(), op->getPropertiesStorage(),
                                          op->getRegions(), inferred)))
    return failure();
  Value result = op->getResult(0);
  auto stated = cast<RankedTensorType>(result.getType());
  SmallVector<int64_t> shape(stated.getShape());
  for (auto [extent, implied] : llvm::zip(shape, inferred.front().getDims()))
    extent = ShapedType::isDynamic(extent) ? implied : extent;
  if (stated.getShape() == ArrayRef(shape))
    return success();

  result.setType(RankedTensorType::get(shape, stated.getElementType(), stated.getEncoding()));
  OpBuilder b(op.getContext());
  b.setInsertionPointAfter(op);
  auto cast = tensor::CastOp::create(b, op.getLoc(), stated, result);
  result.replaceUsesWithIf(
      cast, [&](OpOperand &use) { return use.getOwner() != cast && !isa<ConvOp>(use.getOwner()); });
  if (cast->use_empty())
    cast.erase();
  return success();
}

namespace {
struct InferShapes final : impl::InferShapesPassBase<InferShapes> {
  void runOnOperation() override {
    SmallVector<InferShapedTypeOpInterface> ops;
    getOperation()->walk([&](InferShapedTypeOpInterface op) {
      // The types in a call are those of its operands.
      if (isa<ConvOp>(*op) && !isa<CallOp>(op->getParentOp()))
        ops.push_back(op);
    });
    if (!llvm::all_of(ops, [](auto op) { return succeeded(refineResult(op)); }))
      signalPassFailure();
  }
};
} // namespace

} // namespace conv
