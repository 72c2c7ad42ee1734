#include "conv/Dialect/Conv/Problems.h"

#include "EpilogueSummary.h"
#include "conv/Dialect/Conv/ConstantFilters.h"
#include "conv/Problem/Error.h"

using namespace mlir;

namespace conv {

static_assert(kDynamic == ShapedType::kDynamic);

/// The end of an int8x4 layout, whose type has a last dimension of 4 channels.
constexpr std::string_view kBlockSuffix = "4c";
constexpr int64_t kBlock = 4;

Type typeOf(ElementType type, MLIRContext *context) {
  Builder b(context);
  const ElementRow &row = rowOf(type);
  switch (row.encoding) {
  case Encoding::Signed:
    return b.getIntegerType(row.bits);
  case Encoding::Ieee:
    return row.bits == 32 ? b.getF32Type() : b.getF16Type();
  case Encoding::E4M3:
    return b.getType<Float8E4M3FNType>();
  case Encoding::E5M2:
    return b.getType<Float8E5M2Type>();
  case Encoding::Brain:
    break;
  }
  return b.getBF16Type();
}

std::optional<ElementType> findElementType(Type type) {
  for (const ElementRow &row : kElementTypes)
    if (typeOf(row.type, type.getContext()) == type)
      return row.type;
  return std::nullopt;
}

ElementType elementTypeOf(Type type) {
  if (std::optional<ElementType> found = findElementType(type))
    return *found;
  refuse("elements must be f32, f16, bf16, f8E4M3FN, f8E5M2, i8 or i32");
}

Tensor storedTensorOf(RankedTensorType type) {
  Tensor tensor = Tensor::packed(elementTypeOf(type.getElementType()), type.getShape().vec(),
                                 channelsFirst(type.getRank()));
  if (!type.getEncoding())
    return tensor;
  auto storage = dyn_cast<StorageAttr>(type.getEncoding());
  if (!storage)
    refuse("a tensor's encoding must be a #conv.storage");
  tensor.strides = storage.getStrides().vec();
  tensor.alignment = storage.getAlign();
  tensor.checkStorage();
  return tensor;
}

static bool takeBlockSuffix(std::string_view &layout) {
  bool isBlocked = layout.ends_with(kBlockSuffix);
  layout.remove_suffix(isBlocked ? kBlockSuffix.size() : 0);
  return isBlocked;
}

static Order orderOf(std::string_view layout, std::string_view letters) {
  std::optional<Order> order = parseOrder(layout, letters);
  if (!order)
    refuse("layout '", layout, "' must be an order of the letters ", letters);
  return *order;
}

Tensor tensorOf(RankedTensorType type, std::string_view layout, std::string_view letters) {
  Tensor stored = storedTensorOf(type), tensor = stored;
  std::string_view plain = layout;
  bool isBlocked = takeBlockSuffix(plain);
  Order order = orderOf(plain, letters);
  if (size_t rank = order.size() + (isBlocked ? 1 : 0); stored.rank() != rank)
    refuse("layout '", layout, "' has ", rank, " dimensions, but its tensor has ", stored.rank());
  tensor.extents.resize(order.size());
  tensor.strides.resize(order.size());
  for (auto [place, dim] : llvm::enumerate(order)) {
    tensor.extents[dim] = stored.extents[place];
    tensor.strides[dim] = stored.strides[place];
  }
  if (!isBlocked)
    return tensor;
  if (order.size() < 2 || tensor.type != ElementType::I8 || stored.extents.back() != kBlock ||
      stored.strides.back() != 1)
    refuse("layout '", layout, "' needs an i8 tensor that ends in 4 contiguous channels");
  tensor.channelBlock = kBlock;
  if (tensor.extents[1] != kDynamic)
    tensor.extents[1] = saturatingMultiply(tensor.extents[1], kBlock);
  return tensor;
}

Extents shapeOf(const Extents &extents, std::string_view layout, std::string_view letters) {
  Extents shape;
  for (size_t dim : orderOf(layout, letters))
    shape.push_back(extents[dim]);
  return shape;
}

std::string lettersOf(Operand operand, Direction direction, size_t rank) {
  bool isFilter = operand == Operand::W;
  return isFilter && direction == Direction::BackwardBias ? "c" : dimensionLetters(rank, isFilter);
}

LaidOutType typeOf(const Tensor &tensor, std::string_view letters, MLIRContext *context) {
  if (tensor.channelBlock != 1 && tensor.extents[1] % kBlock != 0)
    refuse("int8x4 holds channels in fours, but a tensor has ", tensor.extents[1]);
  Order order = tensor.order();
  std::string layout;
  Extents shape, strides;
  for (size_t dim : order) {
    layout += letters[dim];
    shape.push_back(tensor.extents[dim] / (dim == 1 ? tensor.channelBlock : 1));
    strides.push_back(tensor.strides[dim]);
  }
  if (tensor.channelBlock != 1) {
    layout += kBlockSuffix;
    shape.push_back(kBlock);
    strides.push_back(1);
  }
  Attribute encoding;
  if (!tensor.isPacked(order) || tensor.alignment < kFullAlignment)
    encoding = StorageAttr::get(context, strides, tensor.alignment);
  return {RankedTensorType::get(shape, typeOf(tensor.type, context), encoding), layout};
}

static std::string_view layoutAt(ArrayAttr layouts, size_t index) {
  return cast<StringAttr>(layouts[index]).getValue();
}

/// `type`, whose dimensions are those that `layout` names, stretched to the extents of `result`.
static Tensor broadcastTensorOf(RankedTensorType type, std::string_view layout,
                                const Tensor &result, std::string_view letters) {
  Tensor stored = storedTensorOf(type);
  if (stored.rank() != layout.size())
    refuse("an epilogue operand has ", stored.rank(), " dimensions, but 'as ", layout, "' names ",
           layout.size());
  Tensor tensor{stored.type, result.extents, Extents(result.rank(), 0), stored.alignment};
  for (auto [place, letter] : llvm::enumerate(layout)) {
    size_t dim = letters.find(letter);
    if (dim == std::string_view::npos || layout.find(letter) != place)
      refuse("'as ", layout, "' must name different dimensions of the result, which has ", letters);
    int64_t given = stored.extents[place], wanted = result.extents[dim];
    if (given != wanted && given != kDynamic && wanted != kDynamic)
      refuse("an epilogue operand has extent ", given, " along ", letter, ", but the result has ",
             wanted);
    tensor.strides[dim] = stored.strides[place];
  }
  return tensor;
}

size_t rankOf(ArrayAttr layouts, Direction direction) {
  if (size_t tensors = inputsOf(direction).size() + 1; layouts.size() != tensors)
    refuse("has ", layouts.size(), " layouts, but needs ", tensors,
           ": one for each operand, and the result's");
  std::string_view layout = layoutAt(layouts, 0);
  takeBlockSuffix(layout);
  if (layout.size() < 3 || layout.size() > 5)
    refuse("layout '", layout, "' must have n, c and 1 to 3 spatial dimensions");
  return layout.size();
}

Problem problemOf(ConvOp op) {
  Problem problem{op.getDirection(), op.getConvolution()};
  problem.hasConstantFilter = op->hasAttr(kConstantFilter);
  size_t rank = rankOf(op.getLayouts(), problem.direction);
  std::vector<Operand> operands = inputsOf(problem.direction);
  operands.push_back(resultOf(problem.direction));
  for (auto [index, operand] : llvm::enumerate(operands)) {
    Value value = index + 1 < operands.size() ? op->getOperand(index) : op->getResult(0);
    problem[operand] =
        tensorOf(cast<RankedTensorType>(value.getType()), layoutAt(op.getLayouts(), index),
                 lettersOf(operand, problem.direction, rank));
  }

  ArrayAttr layouts = op.getExtraLayoutsAttr();
  if (size_t count = layouts ? layouts.size() : 0; count != op.getExtras().size())
    refuse("has ", op.getExtras().size(), " epilogue operands, but ", count, " layouts for them");
  for (auto [index, extra] : llvm::enumerate(op.getExtras()))
    problem.epilogueOperands.push_back(
        broadcastTensorOf(cast<RankedTensorType>(extra.getType()), layoutAt(layouts, index),
                          problem.result(), lettersOf(operands.back(), problem.direction, rank)));
  return problem;
}

Problem staticProblemOf(ConvOp op) {
  for (Type type : llvm::concat<Type>(op->getOperandTypes(), op->getResultTypes()))
    if (auto tensor = cast<ShapedType>(type); !tensor.hasStaticShape())
      refuse("choosing a solver takes static shapes, but a tensor is ",
             describe(tensor.getShape().vec()));
  Problem problem = problemOf(op);
  problem.epilogue = summarize(op.getEpilogue(), problem);
  return problem;
}

TargetAttr targetAround(Operation *op) {
  auto target = op->getAttrOfType<TargetAttr>(ConvDialect::kTarget);
  return target || !op->getParentOp() ? target : targetAround(op->getParentOp());
}

Target targetOf(TargetAttr attribute) {
  Target target = Target::parse(attribute.getName());
  target.describeDevice(attribute.getComputeUnits(), attribute.getMaxAlloc());
  target.switches = Switches::parse(attribute.getSwitches());
  target.kernelPath = attribute.getKernelPath();
  return target;
}

Math mathOf(ConvOp op, TargetAttr target) {
  Math math = parseMath(target.getMath());
  math.isLocal |= op->hasAttr(ConvDialect::kLocal);
  return math;
}

} // namespace conv
