#include "ScalarBody.h"

#include "conv/Dialect/Conv/ConvOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace conv {

static TypedAttr constantOf(Value value) {
  Attribute constant;
  bool isScalar = matchPattern(value, m_Constant(&constant)) &&
                  isa<FloatAttr, IntegerAttr>(constant) && !value.getType().isIndex();
  return isScalar ? cast<TypedAttr>(constant) : nullptr;
}

/// The exponent of a square or a cube, as in GELU's approximation. Else zero.
static int smallPowerOf(Operation &op) {
  TypedAttr exponent =
      isa<math::FPowIOp, math::PowFOp>(op) ? constantOf(op.getOperand(1)) : nullptr;
  if (!exponent)
    return 0;
  double power = isa<FloatAttr>(exponent)
                     ? cast<FloatAttr>(exponent).getValueAsDouble()
                     : cast<IntegerAttr>(exponent).getValue().signedRoundToDouble();
  return power == 2 || power == 3 ? static_cast<int>(power) : 0;
}

static bool isHalf(Type type) { return type.isF16() || type.isBF16(); }

constexpr arith::RoundingMode kNearestEven = arith::RoundingMode::to_nearest_even;

bool fitsEpilogue(Block &body) {
  return llvm::all_of(body, [&](Operation &op) {
    for (Value operand : op.getOperands())
      if (operand.getParentBlock() != &body && !constantOf(operand))
        return false;
    if (op.hasTrait<OpTrait::IsTerminator>() || op.hasTrait<OpTrait::ConstantLike>())
      return op.getNumResults() == 0 || constantOf(op.getResult(0));
    if (!isEpilogueOp(op) && smallPowerOf(op) == 0)
      return false;
    if (auto narrowing = dyn_cast<arith::TruncFOp>(op))
      if (narrowing.getRoundingmode().value_or(kNearestEven) != kNearestEven)
        return false;
    Type from = op.getOperandTypes()[0], to = op.getResultTypes()[0];
    // Widening would change the bits.
    if (isa<arith::BitcastOp>(op))
      return isEpilogueType(from) && isEpilogueType(to);
    return (isEpilogueType(to) || isHalf(to)) &&
           (isEpilogueType(from) || isHalf(from) || isa<arith::TruncFOp>(op));
  });
}

Value createWidenedConstant(ImplicitLocOpBuilder &b, TypedAttr value) {
  if (auto real = dyn_cast<FloatAttr>(value))
    value = b.getF32FloatAttr(static_cast<float>(real.getValueAsDouble()));
  return arith::ConstantOp::create(b, value);
}

Value copyBody(ImplicitLocOpBuilder &b, Block &body, ValueRange arguments, bool isStored) {
  IRMapping values;
  values.map(body.getArguments(), arguments);
  for (Operation &op : body) {
    for (Value operand : op.getOperands())
      if (!values.contains(operand))
        values.map(operand, createWidenedConstant(b, constantOf(operand)));
    if (op.hasTrait<OpTrait::ConstantLike>() || op.hasTrait<OpTrait::IsTerminator>())
      continue;
    Value first = values.lookup(op.getOperand(0)), result = first;
    if (int power = smallPowerOf(op)) {
      while (--power > 0)
        result = arith::MulFOp::create(b, result, first);
    } else if (!isa<arith::ExtFOp, arith::TruncFOp>(op)) {
      result = b.clone(op, values)->getResult(0);
      if (isHalf(result.getType()))
        result.setType(b.getF32Type());
    }
    bool isRoundedByStore = isStored && op.hasOneUse() && *op.user_begin() == body.getTerminator();
    if (isa<CastOpInterface>(op) && isHalf(op.getResultTypes()[0]) && !isRoundedByStore) {
      Value half = arith::TruncFOp::create(b, op.getResultTypes()[0], result);
      result = arith::ExtFOp::create(b, b.getF32Type(), half, arith::FastMathFlagsAttr());
    }
    values.map(op.getResult(0), result);
  }
  return values.lookup(body.getTerminator()->getOperand(0));
}

} // namespace conv
