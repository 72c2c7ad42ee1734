#include "conv/Dialect/Conv/Editing.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace conv {

ConvOp createConvOp(ImplicitLocOpBuilder &b, Direction direction, const Convolution &conv,
                    ArrayRef<LaidOut> inputs, const LaidOutType &result) {
  constexpr std::array kOps{ForwardOp::getOperationName(), BackwardDataOp::getOperationName(),
                            BackwardWeightsOp::getOperationName(),
                            BackwardBiasOp::getOperationName()};
  OperationState state(b.getLoc(), kOps.at(static_cast<size_t>(direction)));
  SmallVector<StringRef> layouts;
  for (const LaidOut &input : inputs) {
    state.addOperands(input.value);
    layouts.push_back(input.layout);
  }
  layouts.push_back(result.layout);
  state.addAttribute("layouts", b.getStrArrayAttr(layouts));
  state.addTypes(result.type);
  state.addRegion();
  auto op = cast<ConvOp>(b.OpBuilder::create(state));
  setConvolution(op, conv);
  return op;
}

static Attribute paddingOf(Builder &b, const Convolution &conv) {
  if (conv.paddingMode != PaddingMode::Explicit)
    return b.getStringAttr(conv.paddingMode == PaddingMode::Same ? "same" : "valid");
  if (llvm::all_of(conv.windows, [](const Window &at) { return at.padLow + at.padHigh == 0; }))
    return nullptr;
  return b.getArrayAttr(llvm::map_to_vector(conv.windows, [&](const Window &at) -> Attribute {
    if (at.padLow == at.padHigh)
      return b.getI64IntegerAttr(at.padLow);
    return b.getI64ArrayAttr({at.padLow, at.padHigh});
  }));
}

void setConvolution(ConvOp op, const Convolution &conv) {
  Builder b(op.getContext());
  auto set = [&](StringRef name, bool isStated, Attribute value) {
    if (isStated)
      op->setAttr(name, value);
    else
      op->removeAttr(name);
  };
  set("lowp_quant", conv.lowpQuant != 1, b.getF32FloatAttr(conv.lowpQuant));
  if (op.getDirection() == Direction::BackwardBias)
    return;
  auto setList = [&](StringRef name, int64_t Window::*field) {
    Extents values = conv.along(field);
    set(name, llvm::any_of(values, [&](int64_t value) { return value != Window{}.*field; }),
        b.getDenseI64ArrayAttr(values));
  };
  setList("strides", &Window::stride);
  setList("dilations", &Window::dilation);
  setList("output_padding", &Window::outputPad);
  Attribute padding = paddingOf(b, conv);
  set("padding", padding != nullptr, padding);
  set("groups", conv.groups != 1, b.getI64IntegerAttr(conv.groups));
  set("transposed", conv.transposed, b.getUnitAttr());
}

static unsigned inputCountOf(ConvOp op) { return op.getLayouts().size() - 1; }

static void setLayout(ConvOp op, StringRef list, unsigned place, StringRef layout) {
  SmallVector<Attribute> layouts;
  if (auto stated = op->getAttrOfType<ArrayAttr>(list))
    llvm::append_range(layouts, stated);
  layouts.resize(std::max<size_t>(layouts.size(), place + 1));
  layouts[place] = StringAttr::get(op.getContext(), layout);
  op->setAttr(list, ArrayAttr::get(op.getContext(), layouts));
}

LaidOut operandOf(ConvOp op, unsigned number) {
  unsigned inputs = inputCountOf(op);
  Attribute layout =
      number < inputs ? op.getLayouts()[number] : op.getExtraLayoutsAttr()[number - inputs];
  return {op->getOperand(number), cast<StringAttr>(layout).str()};
}

void setOperand(ConvOp op, unsigned number, const LaidOut &operand) {
  op->setOperand(number, operand.value);
  if (unsigned inputs = inputCountOf(op); number < inputs)
    setLayout(op, "layouts", number, operand.layout);
  else
    setLayout(op, "extra_layouts", number - inputs, operand.layout);
}

LaidOut resultOf(ConvOp op) {
  return {op->getResult(0), cast<StringAttr>(op.getLayouts()[inputCountOf(op)]).str()};
}

void setResult(ConvOp op, const LaidOutType &result) {
  op->getResult(0).setType(result.type);
  setLayout(op, "layouts", inputCountOf(op), result.layout);
}

Type widened(Type type) {
  Builder b(type.getContext());
  return getElementTypeOrSelf(type).isInteger() ? Type(b.getI32Type()) : b.getF32Type();
}

YieldOp yieldOf(ConvOp op) {
  Region &region = op.getEpilogue();
  if (!region.empty())
    return cast<YieldOp>(region.front().getTerminator());
  ImplicitLocOpBuilder b(op.getLoc(), op.getContext());
  Block *block = b.createBlock(&region);
  return YieldOp::create(b, block->addArgument(widened(op->getResultTypes()[0]), op.getLoc()));
}

Value epilogueArgumentFor(ConvOp op, const LaidOut &extra) {
  Block *block = yieldOf(op)->getBlock();
  unsigned inputs = inputCountOf(op), count = op->getNumOperands();
  for (unsigned number = inputs; number < count; ++number)
    if (LaidOut known = operandOf(op, number);
        known.value == extra.value && known.layout == extra.layout)
      return block->getArgument(number - inputs + 1);
  op->insertOperands(count, extra.value);
  setOperand(op, count, extra);
  return block->addArgument(widened(extra.type()), extra.value.getLoc());
}

void addToResult(ConvOp op, const LaidOut &term) {
  Value element = epilogueArgumentFor(op, term);
  YieldOp yield = yieldOf(op);
  ImplicitLocOpBuilder b(op.getLoc(), yield);
  Value sum = yield.getValue();
  yield->setOperand(0, sum.getType().isInteger() ? Value(arith::AddIOp::create(b, sum, element))
                                                 : arith::AddFOp::create(b, sum, element));
}

Value finishSum(ImplicitLocOpBuilder &b, ConvOp op, Value sum, ValueRange extras) {
  Region &epilogue = op.getEpilogue();
  Type wanted =
      epilogue.empty() ? widened(op->getResultTypes()[0]) : epilogue.getArgument(0).getType();
  if (sum.getType() != wanted) {
    Value scale = arith::ConstantOp::create(b, b.getF32FloatAttr(op.getConvolution().lowpQuant));
    sum = arith::SIToFPOp::create(b, wanted, sum);
    sum = arith::MulFOp::create(b, sum, scale);
  }
  if (epilogue.empty())
    return sum;
  IRMapping mapping;
  mapping.map(epilogue.getArgument(0), sum);
  mapping.map(epilogue.getArguments().drop_front(), extras);
  for (Operation &inner : epilogue.front().without_terminator())
    b.clone(inner, mapping);
  return mapping.lookup(yieldOf(op).getValue());
}

} // namespace conv
