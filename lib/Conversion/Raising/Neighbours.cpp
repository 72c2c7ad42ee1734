#include "Neighbours.h"

#include "conv/Problem/Error.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Tosa/Utils/ConversionUtils.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace conv {
namespace {

/// An op that transposes or broadcasts.
struct Copy {
  Value source;
  /// For each dimension of the source, its place in the result.
  SmallVector<unsigned> places;
};

} // namespace

TypedAttr uniformValueOf(Value value) {
  Operation *op = value.getDefiningOp();
  if (isa_and_present<linalg::FillOp, linalg::BroadcastOp, tensor::SplatOp, tensor::ExpandShapeOp,
                      tensor::CollapseShapeOp, tensor::CastOp>(op)) {
    TypedAttr source = uniformValueOf(op->getOperand(0));
    return source && source.getType() == getElementTypeOrSelf(value) ? source : nullptr;
  }
  // A fill may have been generalized.
  if (auto loops = dyn_cast_if_present<linalg::GenericOp>(op);
      loops && op->getNumResults() == 1 && loops.getIndexingMapsArray().back().isPermutation()) {
    Value element = loops.getBody()->getTerminator()->getOperand(0);
    auto argument = dyn_cast<BlockArgument>(element);
    bool isOperand = argument && argument.getOwner() == loops.getBody();
    return uniformValueOf(isOperand ? loops.getMatchingOpOperand(argument)->get() : element);
  }
  Attribute constant;
  if (!matchPattern(value, m_Constant(&constant)))
    return nullptr;
  if (auto splat = dyn_cast<SplatElementsAttr>(constant))
    constant = splat.getSplatValue<Attribute>();
  return isa<FloatAttr, IntegerAttr>(constant) ? cast<TypedAttr>(constant) : nullptr;
}

bool isZero(Value value) {
  Attribute uniform = uniformValueOf(value);
  return uniform && (matchPattern(uniform, m_AnyZeroFloat()) || matchPattern(uniform, m_Zero()));
}

static std::optional<Copy> asCopy(Operation *op) {
  if (auto transpose = dyn_cast_if_present<tosa::TransposeOp>(op)) {
    Copy copy{transpose.getInput1(), SmallVector<unsigned>(transpose.getPerms().size())};
    for (auto [place, dim] : llvm::enumerate(transpose.getPerms()))
      copy.places[dim] = place;
    bool isRanked = isa<RankedTensorType>(copy.source.getType()) && transpose.getType().hasRank();
    return isRanked ? std::optional(copy) : std::nullopt;
  }
  auto loops = dyn_cast_if_present<linalg::LinalgOp>(op);
  if (!loops || op->getNumResults() != 1 || loops.getNumDpsInputs() != 1 ||
      !isa<RankedTensorType>(op->getOperand(0).getType()) ||
      loops.getBlock()->getTerminator()->getOperand(0) != loops.getBlock()->getArgument(0))
    return std::nullopt;
  AffineMap from = loops.getIndexingMapsArray().front(), to = loops.getIndexingMapsArray().back();
  if (!from.isProjectedPermutation() || !to.isPermutation())
    return std::nullopt;
  return Copy{op->getOperand(0), llvm::map_to_vector(from.getResults(), [&](AffineExpr loop) {
                return *to.getResultPosition(loop);
              })};
}

static bool peelCopy(LaidOut &tensor, bool mayBroadcast) {
  std::optional<Copy> copy = asCopy(tensor.value.getDefiningOp());
  if (!copy || std::ssize(tensor.layout) != tensor.type().getRank() ||
      (!mayBroadcast && copy->places.size() != tensor.layout.size()))
    return false;
  std::string layout;
  for (unsigned place : copy->places)
    layout += tensor.layout[place];
  tensor = {copy->source, layout};
  return true;
}

/// The low and the high count of zeros for each dimension in turn, or nothing.
static SmallVector<int64_t> zerosAddedBy(Operation *op) {
  SmallVector<int64_t> counts;
  if (auto pad = dyn_cast_if_present<tosa::PadOp>(op);
      pad && isZero(pad.getPadConst()) && pad.getInput1().getType().hasRank())
    tosa::getConstShapeValues(pad.getPadding().getDefiningOp(), counts);
  auto pad = dyn_cast_if_present<tensor::PadOp>(op);
  if (!pad || pad.getNofold() || !pad.getConstantPaddingValue() ||
      !isZero(pad.getConstantPaddingValue()))
    return counts;
  for (auto [low, high] : llvm::zip(pad.getMixedLowPad(), pad.getMixedHighPad()))
    counts.append({getConstantIntValue(low).value_or(-1), getConstantIntValue(high).value_or(-1)});
  return counts;
}

static bool peelPad(LaidOut &images, Convolution &conv) {
  SmallVector<int64_t> counts = zerosAddedBy(images.value.getDefiningOp());
  if (counts.size() != 2 * images.layout.size() || conv.transposed ||
      conv.paddingMode != PaddingMode::Explicit)
    return false;
  std::vector<Window> windows = conv.windows;
  for (auto [dim, letter] : llvm::enumerate(images.layout)) {
    int64_t low = counts[2 * dim], high = counts[2 * dim + 1];
    size_t axis = spatialLetters(windows.size()).find(letter);
    if (low == 0 && high == 0)
      continue;
    if (axis == std::string::npos || low < 0 || high < 0 ||
        low > kMaxWindowValue - windows[axis].padLow ||
        high > kMaxWindowValue - windows[axis].padHigh)
      return false;
    windows[axis].padLow += low;
    windows[axis].padHigh += high;
  }
  conv.windows = windows;
  images.value = images.value.getDefiningOp()->getOperand(0);
  return true;
}

void peelTransposes(LaidOut &tensor) {
  while (peelCopy(tensor, /*mayBroadcast=*/false)) {
  }
}

void peelImages(LaidOut &images, Convolution &conv) {
  while (peelCopy(images, /*mayBroadcast=*/false) || peelPad(images, conv)) {
  }
}

static bool foldTransposeAfter(ConvOp op) {
  LaidOut result = resultOf(op);
  Operation *user = result.value.hasOneUse() ? *result.value.user_begin() : nullptr;
  std::optional<Copy> copy = asCopy(user);
  if (!copy || copy->source != result.value)
    return false;
  auto type = cast<RankedTensorType>(user->getResultTypes()[0]);
  if (type.getRank() != result.type().getRank() || type.getEncoding())
    return false;
  std::string layout = result.layout;
  for (auto [letter, place] : llvm::zip(result.layout, copy->places))
    layout[place] = letter;
  setResult(op, {type, layout});
  user->replaceAllUsesWith(op);
  user->erase();
  return true;
}

/// Where the slice that `op` takes starts, if it has a static place and no strides.
static SmallVector<int64_t> startOfSlice(Operation *op) {
  SmallVector<int64_t> start;
  if (auto slice = dyn_cast_if_present<tosa::SliceOp>(op))
    tosa::getConstShapeValues(slice.getStart().getDefiningOp(), start);
  if (auto slice = dyn_cast_if_present<tensor::ExtractSliceOp>(op);
      slice && slice.hasUnitStride() && slice.getOffsets().empty())
    llvm::append_range(start, slice.getStaticOffsets());
  return start;
}

/// The pads of a transposed convolution crop its result.
static bool foldCropAfter(ConvOp op) {
  LaidOut result = resultOf(op);
  Convolution conv = op.getConvolution();
  Operation *user = result.value.hasOneUse() ? *result.value.user_begin() : nullptr;
  SmallVector<int64_t> start = startOfSlice(user);
  if (start.size() != result.layout.size() || op.getDirection() != Direction::Forward ||
      !conv.transposed || conv.paddingMode != PaddingMode::Explicit)
    return false;
  auto type = dyn_cast<RankedTensorType>(user->getResultTypes()[0]);
  if (!type || type.getRank() != result.type().getRank() || type.getEncoding() ||
      !type.hasStaticShape() || !result.type().hasStaticShape() || type.getNumElements() == 0)
    return false;
  for (auto [letter, before, kept] : llvm::zip(result.layout, start, type.getShape())) {
    int64_t after = result.extent(letter) - before - kept;
    if (before == 0 && after == 0)
      continue;
    size_t axis = spatialLetters(conv.windows.size()).find(letter);
    auto hasAxis = [&](unsigned number) { return operandOf(op, number).has(letter); };
    if (axis == std::string::npos || before < 0 || after < 0 ||
        llvm::any_of(llvm::seq(2U, op->getNumOperands()), hasAxis))
      return false;
    Window &window = conv.windows[axis];
    window.padLow += before;
    window.padHigh += after;
    if (std::max(window.padLow, window.padHigh) > kMaxWindowValue)
      return false;
  }
  setConvolution(op, conv);
  setResult(op, {type, result.layout});
  user->replaceAllUsesWith(op);
  user->erase();
  return true;
}

void foldNeighbours(ConvOp op) {
  Convolution conv = op.getConvolution();
  std::vector<Operand> inputs = inputsOf(op.getDirection());
  for (unsigned number = 0; number < op->getNumOperands(); ++number) {
    LaidOut operand = operandOf(op, number);
    bool isExtra = number >= inputs.size();
    if (!isExtra && inputs[number] == Operand::X)
      peelImages(operand, conv);
    while (peelCopy(operand, /*mayBroadcast=*/isExtra)) {
    }
    setOperand(op, number, operand);
  }
  setConvolution(op, conv);
  while (foldTransposeAfter(op) || foldCropAfter(op)) {
  }
}

void tidyUp(Operation *root) {
  MLIRContext *context = root->getContext();
  RewritePatternSet patterns(context);
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
  tensor::ExpandShapeOp::getCanonicalizationPatterns(patterns, context);
  tensor::CollapseShapeOp::getCanonicalizationPatterns(patterns, context);
  bufferization::ToTensorOp::getCanonicalizationPatterns(patterns, context);
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (isa<tensor::DimOp, tensor::ExpandShapeOp, tensor::CollapseShapeOp>(op))
      ops.push_back(op);
  });
  GreedyRewriteConfig config;
  config.setStrictness(GreedyRewriteStrictness::ExistingAndNewOps).setScope(&root->getRegion(0));
  (void)applyOpPatternsGreedily(ops, std::move(patterns), config);
  root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op != root && op->getNumResults() > 0 && isOpTriviallyDead(op) && !isa<ConvOp>(op))
      op->erase();
  });
}

/// Records what is built, so that an attempt can be undone.
namespace {
struct Attempt final : OpBuilder::Listener {
  void notifyOperationInserted(Operation *op, OpBuilder::InsertPoint /*previous*/) override {
    if (op->getBlock() == block)
      built.push_back(op);
  }
  explicit Attempt(Block *block) : block(block) {}
  Block *block;
  SmallVector<Operation *> built;
};
} // namespace

/// Gives the reason if `op` stays.
static std::optional<std::string>
tryToRaise(Operation *op, function_ref<Value(ImplicitLocOpBuilder &, Operation *)> raise) {
  Attempt attempt(op->getBlock());
  ImplicitLocOpBuilder b(op->getLoc(), op, &attempt);
  try {
    if (Value result = raise(b, op)) {
      b.setInsertionPoint(op);
      if (Type stated = op->getResultTypes()[0]; result.getType() != stated)
        result = tensor::CastOp::create(b, stated, result);
      op->getResult(0).replaceAllUsesWith(result);
    }
    op->erase();
    return std::nullopt;
  } catch (const Error &error) {
    for (Operation *built : attempt.built)
      built->dropAllReferences();
    for (Operation *built : attempt.built)
      built->erase();
    return error.what();
  }
}

void raiseEach(Operation *root, function_ref<bool(Operation *)> isCandidate,
               function_ref<Value(ImplicitLocOpBuilder &, Operation *)> raise) {
  SmallVector<Operation *> candidates;
  DenseSet<Operation *> earlier;
  root->walk([&](Operation *op) {
    if (isa<ConvOp>(op))
      earlier.insert(op);
    else if (isCandidate(op))
      candidates.push_back(op);
  });
  // The last goes first, while its extents can still be traced through the ops before it.
  SmallVector<std::pair<Operation *, std::string>> left;
  for (Operation *op : llvm::reverse(candidates))
    if (std::optional<std::string> reason = tryToRaise(op, raise))
      left.emplace_back(op, *reason);
  for (const auto &[op, reason] : llvm::reverse(left))
    emitRemark(op->getLoc()) << "'" << op->getName() << "' is left as it is: " << reason;
  if (left.size() == candidates.size())
    return;
  tidyUp(root);
  SmallVector<ConvOp> raised;
  root->walk([&](ConvOp op) {
    if (!earlier.contains(op))
      raised.push_back(op);
  });
  llvm::for_each(raised, foldNeighbours);
  tidyUp(root);
}

} // namespace conv
