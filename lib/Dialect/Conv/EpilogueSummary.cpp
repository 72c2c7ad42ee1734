#include "EpilogueSummary.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace conv {

/// Frameworks spell a leaky ReLU in many ways. So this follows the ops for an `input` of `sign`,
/// which is 1 or -1, as long as each value is a multiple of the input, and gives the last.
static std::optional<float> responseOf(Block &block, Value input, float sign) {
  DenseMap<Value, float> values{{input, sign}};
  auto constantOf = [](Value value) -> std::optional<float> {
    APFloat number(0.0F);
    return matchPattern(value, m_ConstantFloat(&number)) ? std::optional(number.convertToFloat())
                                                         : std::nullopt;
  };
  for (Operation &op : block.without_terminator()) {
    Value result = op.getResult(0);
    SmallVector<float> in;
    for (Value operand : op.getOperands())
      if (values.contains(operand))
        in.push_back(values.at(operand));
    if (constantOf(result) == 0.0F)
      values[result] = 0;
    if (isa<arith::MulFOp>(op) && in.size() == 1)
      for (Value operand : op.getOperands())
        if (std::optional<float> factor = constantOf(operand); factor && !values.contains(operand))
          values[result] = in[0] * *factor;
    if (in.size() < op.getNumOperands() || result == input)
      continue;
    if (auto test = dyn_cast<arith::CmpFOp>(op))
      values[result] = applyCmpPredicate(test.getPredicate(), APFloat(in[0]), APFloat(in[1]));
    else if (isa<arith::SelectOp>(op))
      values[result] = in[0] != 0 ? in[1] : in[2];
    else if (isa<arith::MaximumFOp, arith::MaxNumFOp>(op))
      values[result] = std::max(in[0], in[1]);
    else if (isa<arith::MinimumFOp, arith::MinNumFOp>(op))
      values[result] = std::min(in[0], in[1]);
    else if (isa<arith::AddFOp>(op))
      values[result] = in[0] + in[1];
  }
  auto last = values.find(block.getTerminator()->getOperand(0));
  return last == values.end() ? std::nullopt : std::optional(last->second);
}

static bool isPackedBias(const Tensor &operand) {
  for (size_t dim = 0; dim < operand.rank(); ++dim)
    if (operand.extents[dim] > 1 && operand.strides[dim] != (dim == 1 ? 1 : 0))
      return false;
  return operand.type == ElementType::F32;
}

double instructionsOf(Operation &op) {
  // These become polynomials, and those a reciprocal and its corrections.
  constexpr double kTranscendental = 20, kDivision = 8;
  StringRef name = op.getName().stripDialect();
  if (llvm::is_contained({"erf", "exp", "expm1", "log", "log1p", "tanh"}, name))
    return kTranscendental;
  if (llvm::is_contained({"divf", "sqrt", "rsqrt"}, name))
    return kDivision;
  return op.getNumOperands() > 0 ? 1 : 0;
}

/// What does not depend on the sum, such as a norm's root, is mostly worked out once for a channel.
static int64_t slowOperationsIn(Block &block) {
  DenseSet<Value> dependents{block.getArgument(0)};
  int64_t count = 0;
  for (Operation &op : block.without_terminator())
    if (llvm::any_of(op.getOperands(), [&](Value it) { return dependents.contains(it); })) {
      dependents.insert(op.getResult(0));
      count += instructionsOf(op) > 1;
    }
  return count;
}

EpilogueSummary summarize(Region &epilogue, const Problem &problem) {
  if (epilogue.empty())
    return {};
  Block &block = epilogue.front();
  EpilogueSummary summary{.slowOperations = slowOperationsIn(block)};
  Value value = block.getArgument(0);
  if (problem.epilogueOperands.size() == 1 && isPackedBias(problem.epilogueOperands.front()))
    for (auto addition : block.getOps<arith::AddFOp>())
      if (std::ranges::is_permutation(llvm::to_vector_of<Value>(addition->getOperands()),
                                      llvm::to_vector_of<Value>(block.getArguments()))) {
        value = addition;
        summary.addsBias = true;
      }
  if (value == block.getTerminator()->getOperand(0))
    return summary;
  std::optional<float> negative = responseOf(block, value, -1);
  summary.doesMore = !negative || responseOf(block, value, 1) != 1.0F;
  if (negative && !summary.doesMore)
    summary.slope = 0 - *negative;
  return summary;
}

} // namespace conv
