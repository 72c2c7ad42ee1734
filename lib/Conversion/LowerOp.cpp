#include "LowerOp.h"

#include "conv/Dialect/Conv/Editing.h"

using namespace mlir;

namespace conv {

/// The kernel's epilogue is the op's, after the scaling that takes an integer sum to f32.
static void buildEpilogue(ConvOp op, const Nest &nest, Region &region) {
  bool dequantizes = isInteger(nest.sumType()) && !isInteger(nest.output.type);
  if (op.getEpilogue().empty() && !dequantizes)
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op.getContext());
  Block *block = b.createBlock(&region);
  Value sum = block->addArgument(typeOf(nest.sumType(), b.getContext()), b.getLoc());
  for (Value extra : op.getExtras())
    block->addArgument(widened(extra.getType()), b.getLoc());
  Value value = finishSum(b, op, sum, block->getArguments().drop_front());
  kernel::YieldOp::create(b, value);
}

SmallVector<kernel::NestOp> buildPlan(ImplicitLocOpBuilder &b, ConvOp op, const Plan &plan,
                                      ArrayRef<kernel::Place> places) {
  if (plan.call)
    kernel::buildCall(b, *plan.call, places);
  StringAttr label =
      b.getStringAttr(Twine(nameOf(op.getDirection())) + " " + op.getSolver().value_or("") + " " +
                      op.getConfig().value_or(""));
  kernel::RepeatOp loop;
  SmallVector<kernel::NestOp> ops;
  for (const PlannedLaunch &planned : plan.launches) {
    OpBuilder::InsertionGuard guard(b);
    if (int64_t turns = planned.nest.volumeOf(Role::Repeat); turns == 1) {
      loop = nullptr;
    } else if (!loop) {
      loop = kernel::RepeatOp::create(b, turns);
      loop.getBody().emplaceBlock();
    }
    if (loop)
      b.setInsertionPointToEnd(&loop.getBody().front());
    kernel::NestOp built = ops.emplace_back(kernel::buildNest(b, planned, places));
    built->setAttr(kernel::KernelDialect::kLabel, label);
    if (planned.nest.finishes)
      buildEpilogue(op, planned.nest, built.getEpilogue());
  }
  return ops;
}

} // namespace conv
