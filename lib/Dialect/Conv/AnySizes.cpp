#include "conv/Dialect/Conv/AnySizes.h"

#include "conv/Dialect/Conv/Hosting.h"
#include "conv/Dialect/Conv/Problems.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace conv {
namespace {

/// One tensor of an op. Its first dimensions have the letters of `layout`.
struct TensorUse {
  Value value;
  StringRef layout;
  /// The operand whose extents it has, or is broadcast to.
  Operand operand;
};

} // namespace

/// The inputs, the result, and then the epilogue's operands.
static SmallVector<TensorUse> tensorUsesOf(ConvOp op) {
  auto textOf = [](Attribute layout) { return cast<StringAttr>(layout).getValue(); };
  SmallVector<TensorUse> uses;
  for (auto [index, input] : llvm::enumerate(inputsOf(op.getDirection())))
    uses.push_back({op->getOperand(index), textOf(op.getLayouts()[index]), input});
  Operand result = resultOf(op.getDirection());
  uses.push_back({op->getResult(0), textOf(op.getLayouts()[uses.size()]), result});
  for (auto [index, extra] : llvm::enumerate(op.getExtras()))
    uses.push_back({extra, textOf(op.getExtraLayoutsAttr()[index]), result});
  return uses;
}

/// Calls `visit` with each dimension that a size moves: its place in the type, and its logical one.
static void forEachMovedDimension(const TensorUse &use, size_t rank,
                                  function_ref<void(size_t, size_t)> visit) {
  std::string letters = dimensionLetters(rank, /*isFilter=*/false);
  for (auto [place, letter] : llvm::enumerate(use.layout))
    if (size_t dim = letters.find(letter); use.operand != Operand::W && dim < rank && dim != 1)
      visit(place, dim);
}

/// `stated` must be packed in some order, but for the dimensions that it is broadcast along.
static Tensor laidOutLike(const Tensor &stated, const Sizes &extents) {
  Tensor dense = stated;
  Sizes held = extents;
  bool hasOneOrder = true;
  for (size_t dim = 0; dim < stated.rank(); ++dim) {
    hasOneOrder &= stated.extents[dim] != 1 || extents[dim] == 1;
    if (stated.strides[dim] == 0)
      held[dim] = dense.extents[dim] = 1;
  }
  if (!hasOneOrder || !dense.isPacked(dense.order()))
    throw NeedsExactSizes(concat("a tensor has the strides ", join(stated.strides, ", ")));
  Tensor tensor = Tensor::packedOver(stated.type, held, dense.order());
  Sizes strides = tensor.allStrides();
  for (size_t dim = 0; dim < stated.rank(); ++dim)
    if (stated.strides[dim] == 0)
      strides[dim] = 0;
  tensor.setSizes(extents, strides);
  return tensor;
}

static Tensor storedAt(const TensorUse &use, const Problem &problem, const Sizes &sizes) {
  Tensor stated = storedTensorOf(cast<RankedTensorType>(use.value.getType()));
  Sizes extents = stated.allExtents();
  forEachMovedDimension(use, problem.y.rank(), [&](size_t place, size_t dim) {
    extents[place] = imageExtentsOf(problem, use.operand, sizes)[dim];
  });
  if (extents == stated.allExtents())
    return stated;
  Order order = channelsFirst(stated.rank());
  bool isPlain =
      !cast<RankedTensorType>(use.value.getType()).getEncoding() || stated.isPacked(order);
  Tensor tensor =
      isPlain ? Tensor::packedOver(stated.type, extents, order) : laidOutLike(stated, extents);
  tensor.alignment = stated.alignment;
  return tensor;
}

void checkAnySizes(Operation *op, Attribute attribute) {
  auto list = dyn_cast<DenseI64ArrayAttr>(attribute);
  auto conv = dyn_cast<ConvOp>(op);
  auto layouts = conv ? conv.getLayouts() : nullptr;
  if (!list || !layouts || llvm::any_of(list.asArrayRef(), [&](int64_t size) {
        return size < 0 || size > static_cast<int64_t>(rankOf(layouts, conv.getDirection())) - 2;
      }))
    refuse("conv.any_sizes must be an array<i64> on a conv op: 0 for its batch, and 1 and up for "
           "its spatial axes");
}

void checkWidthPromise(Operation *op, NamedAttribute attribute) {
  auto number = dyn_cast<IntegerAttr>(attribute.getValue());
  if (!number || !number.getType().isSignlessInteger(64) || number.getInt() < 1 ||
      !op->hasAttr(kAnySizes))
    refuse(attribute.getName().str(), " must be a positive i64, beside conv.any_sizes");
}

Sizes symbolsOf(ConvOp op) {
  Problem problem = problemOf(op);
  Sizes sizes = sizesOf(callSizesOf(problem));
  std::vector<Interval> ranges = callRangesOf(problem);
  auto given = op->getAttrOfType<IntegerAttr>(kWidthMultiple);
  int64_t multiple = given ? given.getInt() : 1;
  if (sizes.back() % multiple != 0)
    refuse("conv.width_multiple is ", multiple, ", but the width is ", sizes.back());
  ranges.back().low = roundUp(ranges.back().low, multiple);
  if (auto limit = op->getAttrOfType<IntegerAttr>(kWidthLimit)) {
    if (sizes.back() > limit.getInt())
      refuse("conv.width_limit is ", limit.getInt(), ", but the width is ", sizes.back());
    ranges.back().high = std::min(ranges.back().high, limit.getInt());
  }
  if (auto list = op->getAttrOfType<DenseI64ArrayAttr>(kAnySizes))
    for (int64_t number : list.asArrayRef())
      // An empty batch has a plan of its own.
      if (sizes[number] != 0)
        sizes[number] = Size::symbol(number, sizes[number].typical(), ranges[number]);
  sizes.back() = sizes.back() / multiple * multiple;
  return sizes;
}

Tensor storedTensorAt(ConvOp op, Value tensor, const Sizes &sizes) {
  std::optional<Tensor> found;
  for (const TensorUse &use : tensorUsesOf(op)) {
    if (use.value != tensor)
      continue;
    Tensor stored = storedAt(use, problemOf(op), sizes);
    if (found && *found != stored)
      throw NeedsExactSizes("one tensor has two uses, whose extents differ at other sizes");
    found = stored;
  }
  return found.value_or(storedTensorOf(cast<RankedTensorType>(tensor.getType())));
}

Problem generalProblemOf(ConvOp op) {
  Problem typical = staticProblemOf(op);
  if (!takesAnySize(op))
    return typical;
  Problem general = typical;
  Sizes sizes = symbolsOf(op);
  size_t firstExtra = inputsOf(typical.direction).size() + 1, rank = typical.y.rank();
  std::string letters = dimensionLetters(rank, /*isFilter=*/false);
  for (auto [index, use] : llvm::enumerate(tensorUsesOf(op))) {
    if (use.operand == Operand::W)
      continue;
    Tensor &tensor =
        index < firstExtra ? general[use.operand] : general.epilogueOperands[index - firstExtra];
    Tensor stored = storedTensorAt(op, use.value, sizes);
    Sizes strides = tensor.allStrides();
    for (auto [place, letter] : llvm::enumerate(use.layout.take_front(rank)))
      strides[letters.find(letter)] = stored.strideOf(place);
    tensor.setSizes(imageExtentsOf(typical, use.operand, sizes), strides);
  }
  return general;
}

void markAnySizes(ConvOp op) {
  try {
    auto module = op->getParentOfType<ModuleOp>();
    if (!standsAlone(module) || !isa<func::FuncOp>(op->getParentOp()) ||
        !llvm::hasSingleElement(op->getBlock()->without_terminator()))
      throw NeedsExactSizes("the op is not a function of its own, in a module that needs no host");
    auto sizes = llvm::to_vector(llvm::seq(std::ssize(callSizesOf(problemOf(op)))));
    op->setAttr(kAnySizes, DenseI64ArrayAttr::get(op.getContext(), sizes));
    generalProblemOf(op);
  } catch (const NeedsExactSizes &error) {
    op->removeAttr(kAnySizes);
    emitWarning(op.getLoc()) << "its shapes stay exact, because of " << error.what();
  }
}

Extents statedSizesOf(ConvOp op) {
  Problem problem = problemOf(op);
  Extents sizes = callSizesOf(problem);
  for (const TensorUse &use : tensorUsesOf(op)) {
    auto type = cast<RankedTensorType>(use.value.getType());
    Extents rest = type.getShape().vec();
    forEachMovedDimension(use, problem.y.rank(), [&](size_t place, size_t dim) {
      if (sizes[dim == 0 ? 0 : dim - 1] == kDynamic && !type.isDynamicDim(place))
        throw NeedsExactSizes("an extent is open in one tensor, and fixed in another");
      rest[place] = 1;
    });
    if (llvm::is_contained(rest, kDynamic))
      throw NeedsExactSizes(
          concat("a tensor is ", describe(type.getShape().vec()), ", with open channels or taps"));
    if (type.getEncoding() && !type.hasStaticShape())
      throw NeedsExactSizes("a tensor with open extents has fixed strides");
  }
  return sizes;
}

void resize(ConvOp op, const Extents &sizes) {
  Problem problem = problemOf(op);
  SmallVector<TensorUse> uses = tensorUsesOf(op);
  auto tensors = llvm::map_to_vector(
      uses, [&](const TensorUse &use) { return storedAt(use, problem, sizesOf(sizes)); });
  for (auto [use, tensor] : llvm::zip(uses, tensors)) {
    auto type = cast<RankedTensorType>(use.value.getType());
    Attribute encoding;
    if (type.getEncoding())
      encoding = StorageAttr::get(op.getContext(), tensor.strides, tensor.alignment);
    use.value.setType(RankedTensorType::get(tensor.extents, type.getElementType(), encoding));
  }
}

} // namespace conv
