// A library call, written as a function in the conv dialect.
#include "conv/Dialect/Conv/ConstantFilters.h"
#include "conv/Dialect/Conv/Editing.h"
#include "conv/Dialect/Kernel/Formulas.h"
#include "conv/JIT/Compiler.h"
#include "conv/Problem/HostLimits.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/OwningOpRef.h"

using namespace mlir;

namespace conv {

/// alpha * scale * sum + bias + beta * old, leaving out whatever changes nothing.
static void buildBlend(ConvOp op, const Call &call, ArrayRef<LaidOut> extras) {
  if (call.alpha == 1 && extras.empty())
    return;
  YieldOp yield = yieldOf(op);
  ImplicitLocOpBuilder b(op.getLoc(), yield);
  Type type = yield.getValue().getType();
  auto times = [&](Value value, double factor) -> Value {
    if (factor == 1)
      return value;
    if (type.isInteger())
      return arith::MulIOp::create(
          b, value, arith::ConstantIntOp::create(b, type, static_cast<int64_t>(factor)));
    return arith::MulFOp::create(
        b, value, arith::ConstantOp::create(b, b.getF32FloatAttr(static_cast<float>(factor))));
  };
  Value sum = times(yield.getValue(), call.alpha);
  auto add = [&](Value term) {
    sum = type.isInteger() ? Value(arith::AddIOp::create(b, sum, term))
                           : arith::AddFOp::create(b, sum, term);
  };
  SmallVector<Value> elements = llvm::map_to_vector(
      extras, [&](const LaidOut &extra) -> Value { return epilogueArgumentFor(op, extra); });
  if (call.scale)
    sum = arith::MulFOp::create(b, sum, elements[call.bias ? 1 : 0]);
  if (call.bias)
    add(elements.front());
  if (call.beta != 0)
    add(times(elements.back(), call.beta));
  yield->setOperand(0, sum);
}

static void buildFunction(ImplicitLocOpBuilder &b, const Call &call) {
  const Problem &problem = call.problem;
  auto laidOut = [&](Operand operand) {
    return typeOf(problem[operand], lettersOf(operand, problem.direction, problem.y.rank()),
                  b.getContext());
  };
  SmallVector<LaidOutType> arguments = llvm::map_to_vector(inputsOf(problem.direction), laidOut);
  size_t inputs = arguments.size();
  LaidOutType result = laidOut(resultOf(problem.direction));
  if (call.bias)
    arguments.push_back(typeOf(*call.bias, "c", b.getContext()));
  if (std::optional<Tensor> scale = call.scale) {
    // A lone scale is that of every channel.
    if (int64_t channels = problem.result().extents[1]; scale->extents[0] != channels)
      scale = {scale->type, {channels}, {0}, scale->alignment};
    arguments.push_back(typeOf(*scale, "c", b.getContext()));
  }
  if (call.beta != 0)
    arguments.push_back(result);

  auto types =
      llvm::map_to_vector(arguments, [](const LaidOutType &it) -> Type { return it.type; });
  auto function =
      func::FuncOp::create(b, nameOf(problem.direction), b.getFunctionType(types, result.type));
  if (call.beta != 0)
    function.setArgAttr(types.size() - 1, ConvDialect::kHoldsResult, b.getI64IntegerAttr(0));
  b.setInsertionPointToStart(function.addEntryBlock());

  SmallVector<LaidOut> operands;
  for (auto [value, argument] : llvm::zip(function.getArguments(), arguments))
    operands.push_back({value, argument.layout});
  ConvOp op = createConvOp(b, problem.direction, problem.conv,
                           ArrayRef(operands).take_front(inputs), result);
  if (problem.hasConstantFilter)
    op->setAttr(kConstantFilter, b.getUnitAttr());
  buildBlend(op, call, ArrayRef(operands).drop_front(inputs));
  func::ReturnOp::create(b, op->getResults());
}

/// Making a context takes far longer than building a call in it. It never frees a type, so it is
/// renewed now and then.
static MLIRContext &contextForCalls() {
  constexpr int64_t kCallsPerContext = 256;
  thread_local std::unique_ptr<MLIRContext> context;
  thread_local int64_t calls = 0;
  if (calls++ % kCallsPerContext == 0) {
    context = std::make_unique<MLIRContext>(MLIRContext::Threading::DISABLED);
    context->loadDialect<ConvDialect, arith::ArithDialect, func::FuncDialect>();
  }
  return *context;
}

template <class Use> static auto withModuleOf(const Call &call, Use use) {
  call.check();
  return withRoomToCompile([&] {
    OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&contextForCalls()));
    auto b = ImplicitLocOpBuilder::atBlockEnd(module->getLoc(), module->getBody());
    buildFunction(b, call);
    return use(*module);
  });
}

static Source textOf(ModuleOp module) {
  Source source;
  llvm::raw_string_ostream(source.text) << module << '\n';
  return source;
}

Source sourceOf(const Call &call) { return withModuleOf(call, textOf); }

std::vector<double> factorsOf(const Call &call) {
  return call.alpha == 1 && call.beta == 0 ? std::vector<double>()
                                           : std::vector{call.alpha, call.beta};
}

Source sourceWithFactorsOf(const Call &call) {
  call.check();
  if (factorsOf(call).empty())
    return sourceOf(call);
  // Any values that are not left out will do. The blend's constants are alpha and then beta.
  Call blended = call;
  blended.alpha = 2;
  blended.beta = call.beta == 0 ? 0 : 2;
  return withModuleOf(blended, [](ModuleOp module) {
    int64_t number = 0;
    module.walk([&](arith::ConstantOp factor) {
      factor->setAttr(kernel::kFactor, Builder(module).getI64IntegerAttr(number++));
    });
    return textOf(module);
  });
}

Problem problemOf(const Call &call) {
  call.check();
  // int8x4 with a partial block has no type, but it has verdicts.
  for (Operand input : inputsOf(call.problem.direction))
    if (call.problem[input].extents[1] % call.problem[input].channelBlock != 0)
      return call.problem;
  return withModuleOf(call, [](ModuleOp module) {
    Problem problem;
    module.walk([&](ConvOp op) { problem = staticProblemOf(op); });
    return problem;
  });
}

} // namespace conv
