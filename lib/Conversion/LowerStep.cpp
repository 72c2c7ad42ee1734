#include "LowerStep.h"
#include "conv/Problem/Error.h"

#include "LowerOp.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace conv {

static Block *createBlockOn(ImplicitLocOpBuilder &b, Region &region, ArrayRef<View> views) {
  Block *block = b.createBlock(&region);
  for (const View &view : views)
    block->addArgument(typeOf(widened(view.type), b.getContext()), b.getLoc());
  return block;
}

/// What `map` yields for `arguments`. Without a map, they pass as they are.
static SmallVector<Value> inlineMap(ImplicitLocOpBuilder &b, MapOp map, ValueRange arguments) {
  if (!map)
    return arguments;
  IRMapping values;
  Block &body = map.getBody().front();
  values.map(body.getArguments(), arguments);
  for (Operation &inner : body.without_terminator())
    b.clone(inner, values);
  return llvm::map_to_vector(body.getTerminator()->getOperands(),
                             [&](Value value) { return values.lookup(value); });
}

static void buildPrologue(kernel::NestOp op, const Prologue &prologue, MapOp map) {
  ImplicitLocOpBuilder b(op.getLoc(), op.getContext());
  Block *block = createBlockOn(b, op.getPrologue(), prologue.loads);
  kernel::YieldOp::create(b, inlineMap(b, map, block->getArguments()));
}

/// The tail's first argument is operand `head` of the map.
static void buildTail(kernel::NestOp op, const Nest &nest, const TailYields &yields, MapOp map,
                      ptrdiff_t head) {
  ImplicitLocOpBuilder b(op.getLoc(), op.getContext());
  const Tail &tail = present(nest.tail);
  std::vector<View> views{nest.isMap() ? nest.inputs.front() : nest.output};
  llvm::append_range(views, tail.loads);
  Block *block = createBlockOn(b, op.getTail(), views);
  SmallVector<Value> arguments(block->getArguments());
  std::rotate(arguments.begin(), arguments.begin() + 1, arguments.begin() + head + 1);
  SmallVector<Value> values = inlineMap(b, map, arguments), yielded;

  std::map<double, Value> constants;
  auto real = [&](double number) {
    Value &known = constants[number];
    if (!known)
      known = arith::ConstantOp::create(b, b.getF32FloatAttr(static_cast<float>(number)));
    return known;
  };
  for (auto [kind, it] : llvm::zip(tail.kinds, yields.values)) {
    Value value = it.value == Yielded::kResult ? block->getArgument(0) : values[it.value];
    if (kind > StoreKind::Sum && yields.merges)
      llvm::append_range(yielded, ArrayRef(values).slice(it.value, 3));
    else if (kind > StoreKind::Sum)
      yielded.append({real(1), value, real(0)});
    else
      yielded.push_back(it.scale == 1 ? value : arith::MulFOp::create(b, value, real(it.scale)));
  }
  kernel::YieldOp::create(b, yielded);
}

/// For profilers: what the launch does beside its op's own work.
static void extendLabel(kernel::NestOp op, const Nest &nest, bool merges) {
  auto label = op->getAttrOfType<StringAttr>(kernel::KernelDialect::kLabel);
  std::string text = label ? label.str() : "";
  if (nest.isMap())
    text = merges ? "merge" : nest.stretches.empty() ? "map" : "view";
  else
    text += concat(nest.prologue ? " prologue" : "", nest.tail ? " tail" : "");
  op->setAttr(kernel::KernelDialect::kLabel, StringAttr::get(op.getContext(), text));
}

SmallVector<kernel::NestOp> buildStep(ImplicitLocOpBuilder &b, const Step &step,
                                      const StepPlan &planned, ArrayRef<kernel::Place> places) {
  const FusedPlan &plan = planned.plan;
  SmallVector<kernel::NestOp> ops;
  if (auto op = dyn_cast<ConvOp>(step.main))
    ops = buildPlan(b, op, plan, places);
  else
    for (const PlannedLaunch &launch : plan.launches)
      ops.push_back(kernel::buildNest(b, launch, places));

  for (auto [number, op] : llvm::enumerate(ops)) {
    const Nest &nest = plan.launches[number].nest;
    if (nest.prologue)
      buildPrologue(op, *nest.prologue, planned.prologues.lookup(number));
    if (nest.tail) {
      MapOp map = planned.tails.lookup(number);
      ptrdiff_t head = 0;
      if (!nest.isMap())
        head = llvm::find(map.getInputs(), step.main->getResult(0)) - map.getInputs().begin();
      buildTail(op, nest, plan.yields.at(number), map, head);
    }
    extendLabel(op, nest, nest.tail && plan.yields.at(number).merges);
  }
  return ops;
}

} // namespace conv
