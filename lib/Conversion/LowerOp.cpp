#include "LowerOp.h"

#include "conv/Dialect/Conv/Problems.h"
#include "conv/Solvers/Selection.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace conv {

Plan planOf(ConvOp op, TargetAttr target) {
  if (!target || !op.getSolver())
    refuse("no solver has been chosen; run --conv-select-algorithm first");
  Problem problem = staticProblemOf(op);
  Preferences preferences{.solver = op.getSolver()->str(),
                          .config = op.getConfig().value_or("").str()};
  std::vector<Verdict> verdicts =
      explain({problem, targetOf(target), parseMath(target.getMath())}, preferences);
  return choose(verdicts, preferences).candidate.plan();
}

/// The kernel's epilogue is the op's, after the scaling that takes an integer sum to f32.
static void buildEpilogue(ConvOp op, const Nest &nest, Region &region) {
  bool dequantizes = isInteger(nest.sumType()) && !isInteger(nest.output.type);
  Region &source = op.getEpilogue();
  if (source.empty() && !dequantizes)
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op.getContext());
  Block *block = b.createBlock(&region);
  Value value = block->addArgument(typeOf(nest.sumType(), b.getContext()), b.getLoc());
  if (dequantizes) {
    Value scale = arith::ConstantOp::create(b, b.getF32FloatAttr(op.getConvolution().lowpQuant));
    value = arith::SIToFPOp::create(b, b.getF32Type(), value);
    value = arith::MulFOp::create(b, value, scale);
  }
  if (!source.empty()) {
    IRMapping mapping;
    mapping.map(source.getArgument(0), value);
    for (BlockArgument extra : source.getArguments().drop_front())
      mapping.map(extra, block->addArgument(extra.getType(), extra.getLoc()));
    for (Operation &inner : source.front().without_terminator())
      b.clone(inner, mapping);
    value = mapping.lookup(source.front().getTerminator()->getOperand(0));
  }
  kernel::YieldOp::create(b, value);
}

void buildPlan(ImplicitLocOpBuilder &b, ConvOp op, const Plan &plan,
               ArrayRef<kernel::Place> places) {
  for (const Step &step : plan.steps) {
    kernel::NestOp built = kernel::buildStep(b, step, places);
    if (step.nest.finishes)
      buildEpilogue(op, step.nest, built.getEpilogue());
  }
}

} // namespace conv
