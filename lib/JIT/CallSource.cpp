// A library call, written as a function in the conv dialect.
#include "conv/Dialect/Conv/Problems.h"
#include "conv/JIT/Compiler.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/OwningOpRef.h"

using namespace mlir;

namespace conv {

static void addWindowAttributes(Builder &b, NamedAttrList &attributes, const Convolution &conv) {
  auto addList = [&](StringRef name, int64_t Window::*field) {
    auto values = llvm::map_to_vector(conv.windows, [&](const Window &at) { return at.*field; });
    if (llvm::any_of(values, [&](int64_t value) { return value != Window{}.*field; }))
      attributes.set(name, b.getDenseI64ArrayAttr(values));
  };
  addList("strides", &Window::stride);
  addList("dilations", &Window::dilation);
  addList("output_padding", &Window::outputPad);

  auto padOf = [&](const Window &at) -> Attribute {
    if (at.padLow == at.padHigh)
      return b.getI64IntegerAttr(at.padLow);
    return b.getI64ArrayAttr({at.padLow, at.padHigh});
  };
  if (conv.paddingMode != PaddingMode::Explicit)
    attributes.set("padding",
                   b.getStringAttr(conv.paddingMode == PaddingMode::Same ? "same" : "valid"));
  else if (llvm::any_of(conv.windows, [](const Window &at) { return at.padLow + at.padHigh > 0; }))
    attributes.set("padding", b.getArrayAttr(llvm::map_to_vector(conv.windows, padOf)));
  if (conv.groups != 1)
    attributes.set("groups", b.getI64IntegerAttr(conv.groups));
  if (conv.transposed)
    attributes.set("transposed", b.getUnitAttr());
}

/// alpha * sum + bias + beta * old, leaving out whatever changes nothing.
static void buildBlend(ImplicitLocOpBuilder b, Region &region, const Call &call) {
  if (call.alpha == 1 && call.beta == 0 && !call.bias)
    return;
  bool isWhole = isInteger(call.problem.result().type);
  Type type = typeOf(widened(call.problem.result().type), b.getContext());
  Block *block = b.createBlock(&region);
  auto nextArgumentTimes = [&](double factor) -> Value {
    Value value = block->addArgument(type, b.getLoc());
    if (factor == 1)
      return value;
    if (isWhole)
      return arith::MulIOp::create(
          b, value, arith::ConstantIntOp::create(b, type, static_cast<int64_t>(factor)));
    return arith::MulFOp::create(
        b, value, arith::ConstantOp::create(b, b.getF32FloatAttr(static_cast<float>(factor))));
  };
  Value sum = nextArgumentTimes(call.alpha);
  for (double factor : {call.bias ? 1.0 : 0.0, call.beta}) {
    if (factor == 0)
      continue;
    Value term = nextArgumentTimes(factor);
    sum =
        isWhole ? Value(arith::AddIOp::create(b, sum, term)) : arith::AddFOp::create(b, sum, term);
  }
  YieldOp::create(b, sum);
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
  if (call.beta != 0)
    arguments.push_back(result);

  SmallVector<Type> types;
  SmallVector<StringRef> layouts, extraLayouts;
  for (const LaidOutType &argument : arguments) {
    (types.size() < inputs ? layouts : extraLayouts).push_back(argument.layout);
    types.push_back(argument.type);
  }
  layouts.push_back(result.layout);
  auto function =
      func::FuncOp::create(b, nameOf(problem.direction), b.getFunctionType(types, result.type));
  if (call.beta != 0)
    function.setArgAttr(types.size() - 1, ConvDialect::kHoldsResult, b.getI64IntegerAttr(0));
  b.setInsertionPointToStart(function.addEntryBlock());

  constexpr std::array kOps{ForwardOp::getOperationName(), BackwardDataOp::getOperationName(),
                            BackwardWeightsOp::getOperationName(),
                            BackwardBiasOp::getOperationName()};
  OperationState state(b.getLoc(), kOps.at(static_cast<size_t>(problem.direction)),
                       function.getArguments(), result.type);
  state.addAttribute("layouts", b.getStrArrayAttr(layouts));
  if (!extraLayouts.empty())
    state.addAttribute("extra_layouts", b.getStrArrayAttr(extraLayouts));
  if (problem.direction != Direction::BackwardBias)
    addWindowAttributes(b, state.attributes, problem.conv);
  if (problem.conv.lowpQuant != 1)
    state.addAttribute("lowp_quant", b.getF32FloatAttr(problem.conv.lowpQuant));
  buildBlend(b, *state.addRegion(), call);
  func::ReturnOp::create(b, b.OpBuilder::create(state)->getResults());
}

template <class Use> static auto withModuleOf(const Call &call, Use use) {
  call.check();
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<ConvDialect, arith::ArithDialect, func::FuncDialect>();
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&context));
  auto b = ImplicitLocOpBuilder::atBlockEnd(module->getLoc(), module->getBody());
  buildFunction(b, call);
  return use(*module);
}

Source sourceOf(const Call &call) {
  return withModuleOf(call, [](ModuleOp module) {
    Source source;
    llvm::raw_string_ostream(source.text) << module << '\n';
    return source;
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
