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
  return select({problem, targetOf(target), parseMath(target.getMath())}, preferences)
      .candidate.plan();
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
  if (plan.call)
    kernel::buildCall(b, *plan.call, places);
  kernel::RepeatOp loop;
  for (const Step &step : plan.steps) {
    OpBuilder::InsertionGuard guard(b);
    if (int64_t turns = step.nest.volumeOf(Role::Repeat); turns == 1) {
      loop = nullptr;
    } else if (!loop) {
      loop = kernel::RepeatOp::create(b, turns);
      loop.getBody().emplaceBlock();
    }
    if (loop)
      b.setInsertionPointToEnd(&loop.getBody().front());
    kernel::NestOp built = kernel::buildStep(b, step, places);
    if (step.nest.finishes)
      buildEpilogue(op, step.nest, built.getEpilogue());
  }
}

} // namespace conv
