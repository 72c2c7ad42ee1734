#include "Products.h"

#include "Neighbours.h"
#include "conv/Problem/Error.h"

using namespace mlir;

namespace conv {

/// The value outside `op` of a `scalar` that its body uses, or null if that varies.
static Value invariantOf(ImplicitLocOpBuilder &b, linalg::LinalgOp op, Value scalar) {
  if (scalar.getParentBlock() != op.getBlock())
    return scalar;
  if (auto argument = dyn_cast<BlockArgument>(scalar)) {
    OpOperand *operand = op.getMatchingOpOperand(argument);
    if (op.isDpsInit(operand) || op.getMatchingIndexingMap(operand).getNumResults() > 0 ||
        isa<MemRefType>(operand->get().getType()))
      return nullptr;
    return op.isScalar(operand) ? operand->get()
                                : b.createOrFold<tensor::ExtractOp>(operand->get(), ValueRange());
  }
  if (TypedAttr constant = uniformValueOf(scalar))
    return arith::ConstantOp::create(b, constant);
  Operation *cast = scalar.getDefiningOp();
  Value narrow =
      isa<arith::ExtSIOp, arith::ExtUIOp>(cast) ? invariantOf(b, op, cast->getOperand(0)) : nullptr;
  if (!narrow)
    return nullptr;
  return isa<arith::ExtSIOp>(cast) ? b.createOrFold<arith::ExtSIOp>(scalar.getType(), narrow)
                                   : b.createOrFold<arith::ExtUIOp>(scalar.getType(), narrow);
}

/// Steps from a factor back to the element that it is made of.
static Value readFactor(ImplicitLocOpBuilder &b, linalg::LinalgOp op, Value factor,
                        Multiplicand &found) {
  bool isWhole = factor.getType().isInteger(32);
  if (auto difference = factor.getDefiningOp<arith::SubIOp>(); difference && isWhole) {
    Value zeroPoint = invariantOf(b, op, difference.getRhs());
    if (!zeroPoint)
      refuse("a zero point of it is not one number");
    found.zeroPoint = isZero(zeroPoint) ? nullptr : zeroPoint;
    factor = difference.getLhs();
  }
  Operation *cast = factor.getDefiningOp();
  found.isUnsigned = isWhole && isa_and_present<arith::ExtUIOp>(cast) &&
                     cast->getOperand(0).getType().isInteger(8);
  bool widens = isa_and_present<arith::ExtFOp, arith::ExtSIOp, arith::SIToFPOp>(cast);
  return widens || found.isUnsigned ? cast->getOperand(0) : factor;
}

std::array<Multiplicand, 2> readProduct(ImplicitLocOpBuilder &b, linalg::LinalgOp op) {
  Block &body = *op.getBlock();
  Operation *sum = body.getTerminator()->getOperand(0).getDefiningOp(), *product = nullptr;
  if (isa_and_present<arith::AddFOp, arith::AddIOp>(sum))
    for (unsigned side : {0, 1})
      if (sum->getOperand(side) == body.getArguments().back())
        product = sum->getOperand(1 - side).getDefiningOp();
  bool isPure = llvm::all_of(body, [](Operation &inner) { return isMemoryEffectFree(&inner); });
  if (isPure && isa_and_present<arith::MulFOp, arith::MulIOp>(product)) {
    std::array<Multiplicand, 2> found;
    Value first = readFactor(b, op, product->getOperand(0), found[0]);
    Value second = readFactor(b, op, product->getOperand(1), found[1]);
    if (first == body.getArgument(0) && second == body.getArgument(1))
      return found;
    if (first == body.getArgument(1) && second == body.getArgument(0))
      return {found[1], found[0]};
  }
  refuse("its body does not add the product of its first two inputs to its result");
}

} // namespace conv
