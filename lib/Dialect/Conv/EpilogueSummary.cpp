#include "EpilogueSummary.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace conv {

/// The operand of a commutative op beside the one that `isKnown` accepts.
static Value otherOperand(Operation *op, function_ref<bool(Value)> isKnown) {
  for (unsigned known : {0, 1})
    if (isKnown(op->getOperand(known)))
      return op->getOperand(1 - known);
  return nullptr;
}

static bool isZero(Value value) { return matchPattern(value, m_AnyZeroFloat()); }

/// Matches max(v, 0) and select(v > 0, v, v * slope), and steps from `value` back to v.
static std::optional<float> peelActivation(Value &value) {
  Operation *op = value.getDefiningOp();
  if (isa_and_present<arith::MaximumFOp, arith::MaxNumFOp>(op))
    if (Value input = otherOperand(op, isZero)) {
      value = input;
      return 0;
    }
  auto choice = dyn_cast_if_present<arith::SelectOp>(op);
  if (!choice)
    return std::nullopt;
  Value input = choice.getTrueValue(), negative = choice.getFalseValue();
  auto test = choice.getCondition().getDefiningOp<arith::CmpFOp>();
  if (!test || test.getPredicate() != arith::CmpFPredicate::OGT || test.getLhs() != input ||
      !isZero(test.getRhs()))
    return std::nullopt;
  auto product = negative.getDefiningOp<arith::MulFOp>();
  Value factor = product ? otherOperand(product, [&](Value one) { return one == input; }) : nullptr;
  APFloat slope(0.0F);
  if (!isZero(negative) && !(factor && matchPattern(factor, m_ConstantFloat(&slope))))
    return std::nullopt;
  value = input;
  return slope.convertToFloat();
}

static bool isPackedBias(const Tensor &operand) {
  for (size_t dim = 0; dim < operand.rank(); ++dim)
    if (operand.extents[dim] > 1 && operand.strides[dim] != (dim == 1 ? 1 : 0))
      return false;
  return operand.type == ElementType::F32;
}

EpilogueSummary summarize(Region &epilogue, const Problem &problem) {
  if (epilogue.empty())
    return {};
  Value value = epilogue.front().getTerminator()->getOperand(0);
  EpilogueSummary summary{.slope = peelActivation(value)};
  auto addition = value.getDefiningOp<arith::AddFOp>();
  if (addition && problem.epilogueOperands.size() == 1 &&
      isPackedBias(problem.epilogueOperands.front())) {
    value = otherOperand(addition, [&](Value one) { return one == epilogue.getArgument(1); });
    summary.addsBias = true;
  }
  summary.doesMore = value != epilogue.getArgument(0);
  return summary;
}

} // namespace conv
