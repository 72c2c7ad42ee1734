// Upstream's value bounds stop at `arith.index_cast`, and exporters compute extents in i64.
#include "KnownExtents.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace conv {

AffineExpr KnownExtents::remembered(Value value, int64_t dim, function_ref<AffineExpr()> derive) {
  if (AffineExpr known = formulas.lookup({value, dim}))
    return known;
  AffineExpr formula = derive();
  return formulas[{value, dim}] = formula ? simplifyAffineExpr(formula, 0, symbols)
                                          : getAffineSymbolExpr(symbols++, context);
}

AffineExpr KnownExtents::of(Value tensor, int64_t dim) {
  if (auto type = cast<ShapedType>(tensor.getType()); type.hasRank() && !type.isDynamicDim(dim))
    return getAffineConstantExpr(type.getDimSize(dim), context);
  return remembered(tensor, dim, [&] { return deriveExtent(tensor, dim); });
}

AffineExpr KnownExtents::of(const LaidOut &tensor, char letter) {
  return tensor.has(letter) ? of(tensor.value, tensor.placeOf(letter))
                            : getAffineConstantExpr(1, context);
}

AffineExpr KnownExtents::ofNumber(OpFoldResult number) {
  if (std::optional<int64_t> known = getConstantIntValue(number))
    return getAffineConstantExpr(*known, context);
  return remembered(cast<Value>(number), -1, [&] { return deriveNumber(cast<Value>(number)); });
}

std::optional<int64_t> KnownExtents::constant(AffineExpr formula) const {
  auto number = dyn_cast<AffineConstantExpr>(simplifyAffineExpr(formula, 0, symbols));
  return number ? std::optional(number.getValue()) : std::nullopt;
}

AffineExpr KnownExtents::deriveExtent(Value tensor, int64_t dim) {
  Operation *op = tensor.getDefiningOp();
  if (!op)
    return nullptr;
  if (auto empty = dyn_cast<tensor::EmptyOp>(op))
    return ofNumber(empty.getDynamicSize(dim));
  if (auto styled = dyn_cast<DestinationStyleOpInterface>(op))
    return of(styled.getTiedOpOperand(cast<OpResult>(tensor))->get(), dim);
  if (isa<tensor::CastOp>(op))
    return of(op->getOperand(0), dim);
  if (auto pad = dyn_cast<tensor::PadOp>(op))
    return of(pad.getSource(), dim) + ofNumber(pad.getMixedLowPad()[dim]) +
           ofNumber(pad.getMixedHighPad()[dim]);
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op); slice && slice.getDroppedDims().none())
    return ofNumber(slice.getMixedSizes()[dim]);
  if (auto expansion = dyn_cast<tensor::ExpandShapeOp>(op))
    return ofNumber(expansion.getMixedOutputShape()[dim]);
  if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op)) {
    ReassociationIndices group = collapse.getReassociationIndices()[dim];
    return group.size() == 1 ? of(collapse.getSrc(), group.front()) : nullptr;
  }
  auto convolution = dyn_cast<ConvOp>(op);
  return convolution && resultOf(convolution).layout[dim] == 'n'
             ? of(operandOf(convolution, 0), 'n')
             : nullptr;
}

AffineExpr KnownExtents::deriveNumber(Value number) {
  Operation *op = number.getDefiningOp();
  // Narrower arithmetic may wrap around.
  if (!op || !(number.getType().isIndex() || number.getType().isInteger(64)))
    return nullptr;
  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    std::optional<int64_t> index = dim.getConstantIndex();
    auto type = dyn_cast<RankedTensorType>(dim.getSource().getType());
    return index && type && *index >= 0 && *index < type.getRank() ? of(dim.getSource(), *index)
                                                                   : nullptr;
  }
  if (!isa<affine::AffineApplyOp, arith::IndexCastOp, arith::AddIOp, arith::SubIOp, arith::MulIOp,
           arith::FloorDivSIOp, arith::MaxUIOp>(op))
    return nullptr;
  auto in = llvm::map_to_vector(op->getOperands(), [&](Value it) { return ofNumber(it); });
  if (auto apply = dyn_cast<affine::AffineApplyOp>(op)) {
    unsigned dims = apply.getMap().getNumDims();
    return apply.getMap().getResult(0).replaceDimsAndSymbols(ArrayRef(in).take_front(dims),
                                                             ArrayRef(in).drop_front(dims));
  }
  if (isa<arith::IndexCastOp>(op))
    return in[0];
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return isa<arith::AddIOp>(op) ? in[0] + in[1] : in[0] - in[1];
  if (isa<arith::MulIOp>(op))
    return constant(in[0]) || constant(in[1]) ? in[0] * in[1] : nullptr;
  if (isa<arith::FloorDivSIOp>(op))
    return constant(in[1]) > 0 ? in[0].floorDiv(in[1]) : nullptr;
  return constant(in[0] - in[1]) == 0 ? in[0] : nullptr;
}

} // namespace conv
