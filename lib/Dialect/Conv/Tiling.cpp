#include "Tiling.h"

#include "conv/Dialect/Conv/Diagnostics.h"
#include "conv/Dialect/Conv/Editing.h"
#include "conv/Dialect/Conv/Hosting.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "mlir/Interfaces/TilingInterface.h"

#include <map>
#include <numeric>

using namespace mlir;

namespace conv {

/// A number that is known to divide `index`. Every number divides zero.
static int64_t knownDivisorOf(OpFoldResult index) {
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return std::abs(*constant);
  auto value = cast<Value>(index);
  if (auto formula = value.getDefiningOp<affine::AffineApplyOp>())
    return formula.getMap().getResult(0).getLargestKnownDivisor();
  if (auto loop = dyn_cast<LoopLikeOpInterface>(value.getParentBlock()->getParentOp())) {
    SmallVector<OpFoldResult> none;
    for (auto [variable, first, step] :
         llvm::zip(loop.getLoopInductionVars().value_or(SmallVector<Value>()),
                   loop.getLoopLowerBounds().value_or(none), loop.getLoopSteps().value_or(none)))
      if (variable == value)
        return std::gcd(knownDivisorOf(first), knownDivisorOf(step));
  }
  return 1;
}

namespace {

/// Along one dimension: the part that is taken, once `low` and `high` zeros have been added.
struct Cut {
  OpFoldResult offset, size;
  int64_t low = 0, high = 0;
};

/// A tensor, and how to cut it along the dimensions with these letters.
struct Piece {
  LaidOut whole;
  std::map<char, Cut> cuts;

  Value build(ImplicitLocOpBuilder &b, SmallVectorImpl<Operation *> &slices) const {
    if (llvm::none_of(whole.layout, [&](char letter) { return cuts.contains(letter); }))
      return whole.value;
    SmallVector<OpFoldResult> offsets, sizes, low, high;
    for (auto [dim, letter] : llvm::enumerate(whole.layout)) {
      Cut cut = cuts.contains(letter)
                    ? cuts.at(letter)
                    : Cut{b.getIndexAttr(0), tensor::getMixedSize(b, b.getLoc(), whole.value,
                                                                  static_cast<int64_t>(dim))};
      offsets.push_back(cut.offset);
      sizes.push_back(cut.size);
      low.push_back(b.getIndexAttr(cut.low));
      high.push_back(b.getIndexAttr(cut.high));
    }
    Value source = whole.value;
    if (!areAllConstantIntValue(low, 0) || !areAllConstantIntValue(high, 0)) {
      Value zero = arith::ConstantOp::create(b, b.getZeroAttr(whole.type().getElementType()));
      source = tensor::PadOp::create(b, Type(), source, low, high, zero);
    }
    SmallVector<OpFoldResult> steps(sizes.size(), b.getIndexAttr(1));
    slices.push_back(tensor::ExtractSliceOp::create(b, source, offsets, sizes, steps));
    return slices.back()->getResult(0);
  }
};

class Tiler {
public:
  Tiler(OpBuilder &builder, ConvOp op)
      : b(op.getLoc(), builder), op(op), direction(op.getDirection()), conv(op.getConvolution()),
        inputs(inputsOf(direction)), result{resultOf(op)} {
    for (unsigned number = 0; number < op->getNumOperands(); ++number)
      operands.push_back({operandOf(op, number)});
    for (const Piece &piece : llvm::concat<const Piece>(operands, ArrayRef(result)))
      if (piece.whole.type().getEncoding() || piece.whole.has('4'))
        refuse("cannot be tiled: a tensor has a #conv.storage, or is int8x4");
  }

  TilingResult run(ArrayRef<OpFoldResult> offsets, ArrayRef<OpFoldResult> sizes) {
    for (auto [letter, offset, size] : llvm::zip(result.whole.layout, offsets, sizes)) {
      int64_t extent = result.whole.extent(letter);
      if (!isZeroInteger(offset) || (extent != kDynamic && !isConstantIntValue(size, extent)))
        cutAlong(letter, {offset, size});
      else if (extent == kDynamic)
        // Most likely this is all of it, but that cannot be told.
        crop.cuts[letter] = {offset, size};
    }
    TilingResult tiled;
    SmallVector<Value> values;
    for (auto [number, piece] : llvm::enumerate(operands)) {
      if (number >= inputs.size())
        piece.cuts = result.cuts;
      values.push_back(piece.build(b, tiled.generatedSlices));
    }
    ConvOp tile = buildTile(values);
    crop.whole = resultOf(tile);
    SmallVector<Operation *> crops;
    tiled.tiledOps = {tile};
    tiled.tiledValues = {crop.build(b, crops)};
    return tiled;
  }

private:
  ConvOp buildTile(ValueRange values) {
    SmallVector<int64_t> shape(result.whole.type().getShape());
    for (const auto &[letter, cut] : result.cuts)
      shape[result.whole.placeOf(letter)] = getConstantIntValue(cut.size).value_or(kDynamic);
    Operation *copy = op->clone();
    auto tile = cast<ConvOp>(copy);
    copy->setOperands(values);
    setResult(tile, {result.whole.type().clone(shape), result.whole.layout});
    setConvolution(tile, conv);
    // They were chosen for another shape.
    tile.setSolver(std::nullopt);
    tile.setConfig(std::nullopt);
    b.insert(copy);
    return tile;
  }

  Piece &pieceOf(Operand operand) {
    auto found = llvm::find(inputs, operand);
    return found == inputs.end() ? result : operands[found - inputs.begin()];
  }

  /// `scale` * `index` + `shift`, rounded down after a division by `divisor`.
  OpFoldResult linear(OpFoldResult index, int64_t scale, int64_t shift, int64_t divisor = 1) {
    AffineExpr formula = (b.getAffineSymbolExpr(0) * scale + shift).floorDiv(divisor);
    return affine::makeComposedFoldedAffineApply(b, b.getLoc(), formula, {index});
  }

  void cutAlong(char letter, const Cut &cut) {
    result.cuts[letter] = cut;
    if (letter == 'n' || direction == Direction::BackwardBias)
      operands[0].cuts[letter] = cut;
    else if (letter == 'c' || letter == 'k')
      conv.groups == 1 ? cutChannels(letter, cut) : cutGroups(letter, cut);
    else
      cutPixels(letter, cut);
  }

  /// One image has the filter's k channels, and the other its c.
  void cutChannels(char letter, const Cut &cut) {
    Operand hasK = conv.transposed ? Operand::X : Operand::Y;
    Operand hasC = conv.transposed ? Operand::Y : Operand::X;
    if (direction == Direction::BackwardWeights)
      pieceOf(letter == 'k' ? hasK : hasC).cuts['c'] = cut;
    else
      pieceOf(Operand::W).cuts[resultOf(direction) == hasK ? 'k' : 'c'] = cut;
  }

  void cutGroups(char letter, const Cut &cut) {
    int64_t groups = conv.groups, each = result.whole.extent(letter) / groups;
    std::optional<int64_t> size = getConstantIntValue(cut.size);
    if (direction == Direction::BackwardWeights && letter == 'c')
      refuse("cannot be tiled within its groups");
    if (each <= 0 || !size || *size % each != 0 || knownDivisorOf(cut.offset) % each != 0)
      refuse("cannot be tiled along ", letter,
             ": each tile must hold the same, known number of its ", groups, " groups");
    conv.groups = *size / each;
    OpFoldResult first = linear(cut.offset, 1, 0, each);
    for (auto [operand, piece] : llvm::zip(inputs, operands)) {
      char grouped = operand == Operand::W ? 'k' : 'c';
      int64_t extent = piece.whole.extent(grouped);
      if (extent == kDynamic)
        refuse("cannot be tiled by groups, since an operand's channels are dynamic");
      piece.cuts[grouped] = {linear(first, extent / groups, 0),
                             b.getIndexAttr(extent / groups * conv.groups)};
    }
  }

  void cutPixels(char letter, const Cut &cut) {
    if (direction == Direction::BackwardWeights)
      refuse("cannot be tiled along the filter's taps");
    if (direction == Direction::BackwardData && !getConstantIntValue(cut.size))
      refuse("cannot be tiled along ", letter, " by a size that does not divide its extent");
    int64_t taps = pieceOf(Operand::W).whole.extent(letter);
    if (taps == kDynamic)
      refuse("cannot be tiled along ", letter, ", where its filter is dynamic");
    if (conv.paddingMode != PaddingMode::Explicit) {
      Problem problem = problemOf(op);
      if (llvm::is_contained(problem.x.spatialExtents(), kDynamic) ||
          llvm::is_contained(problem.w.spatialExtents(), kDynamic))
        refuse("cannot be tiled along ", letter,
               " unless its pads are explicit or its extents static");
      conv = conv.withExplicitPads(problem.x.extents, problem.w.extents);
    }
    // A tile's pads would depend on where it lies, so they are written out.
    Window &window = conv.windows.rbegin()[StringRef("whd").find(letter)];
    Window given = std::exchange(window, {window.stride, window.dilation});
    if ((direction == Direction::Forward) == conv.transposed)
      return cutScattered(letter, cut, given, given.span(taps));
    operands[0].cuts[letter] = {linear(cut.offset, given.stride, 0),
                                linear(cut.size, given.stride, given.span(taps) - given.stride),
                                given.padLow, given.padHigh};
  }

  /// Input i reaches the outputs from i * stride - padLow on. So the tile takes every input that
  /// may reach it, computes all that those reach, and is cropped.
  void cutScattered(char letter, const Cut &cut, const Window &window, int64_t span) {
    int64_t stride = window.stride, given = operands[0].whole.extent(letter),
            wanted = result.whole.extent(letter);
    if (given == kDynamic || wanted == kDynamic)
      refuse("cannot be tiled along ", letter, ", which is dynamic and spreads its input");
    int64_t low = ceilDiv(span - 1, stride), spare = span < stride ? 2 : 1;
    int64_t length = low + std::max(given, (window.padLow + wanted + stride - 2) / stride + spare);
    int64_t before = low * stride + window.padLow;
    OpFoldResult first = linear(cut.offset, 1, before - span + 1, stride);
    OpFoldResult count = linear(cut.size, 1, span - 3 + stride * (spare + 1), stride);
    operands[0].cuts[letter] = {first, count, low, length - low - given};
    OpFoldResult start = linear(first, stride, 0);
    result.cuts[letter] = {start, linear(count, stride, span - stride), before,
                           std::max<int64_t>((length - 1) * stride + span - before - wanted, 0)};
    AffineExpr skipped = b.getAffineSymbolExpr(0) + before - b.getAffineSymbolExpr(1);
    crop.cuts[letter] = {
        affine::makeComposedFoldedAffineApply(b, b.getLoc(), skipped, {cut.offset, start}),
        cut.size};
  }

  ImplicitLocOpBuilder b;
  ConvOp op;
  Direction direction;
  Convolution conv;
  std::vector<Operand> inputs;
  SmallVector<Piece> operands;
  /// What the tile's op computes, and the part of that which was asked for.
  Piece result, crop;
};

// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): that is how a model overrides.
template <class Op> struct Tiling : TilingInterface::ExternalModel<Tiling<Op>, Op> {
  using Indices = ArrayRef<OpFoldResult>;

  SmallVector<utils::IteratorType> getLoopIteratorTypes(Operation *op) const {
    return SmallVector(cast<Op>(op).getType().getRank(), utils::IteratorType::parallel);
  }

  SmallVector<Range> getIterationDomain(Operation *op, OpBuilder &b) const {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(op);
    // This cannot fail. If the extents are open, the error is out, and the tile is refused.
    SmallVector<OpFoldResult> open(cast<Op>(op).getType().getRank(), b.getIndexAttr(1));
    return llvm::map_to_vector(
        resultExtentsOf(b, cast<ConvOp>(op)).value_or(open),
        [&](OpFoldResult extent) { return Range{b.getIndexAttr(0), extent, b.getIndexAttr(1)}; });
  }

  FailureOr<TilingResult> getTiledImplementation(Operation *op, OpBuilder &b, Indices offsets,
                                                 Indices sizes) const {
    TilingResult tiled;
    if (!resultExtentsOf(b, cast<ConvOp>(op)) ||
        failed(reportErrors([&] { return op->emitOpError(); },
                            [&] { tiled = Tiler(b, cast<ConvOp>(op)).run(offsets, sizes); })))
      return failure();
    return tiled;
  }

  LogicalResult getResultTilePosition(Operation *, OpBuilder &, unsigned, Indices offsets,
                                      Indices sizes, SmallVector<OpFoldResult> &resultOffsets,
                                      SmallVector<OpFoldResult> &resultSizes) const {
    resultOffsets.assign(offsets);
    resultSizes.assign(sizes);
    return success();
  }

  LogicalResult
  getIterationDomainTileFromResultTile(Operation *, OpBuilder &, unsigned, Indices offsets,
                                       Indices sizes, SmallVectorImpl<OpFoldResult> &loopOffsets,
                                       SmallVectorImpl<OpFoldResult> &loopSizes) const {
    loopOffsets.assign(offsets);
    loopSizes.assign(sizes);
    return success();
  }

  FailureOr<TilingResult> generateResultTileValue(Operation *op, OpBuilder &b, unsigned,
                                                  Indices offsets, Indices sizes) const {
    return getTiledImplementation(op, b, offsets, sizes);
  }
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

} // namespace

void attachTiling(MLIRContext &context) {
  context.loadDialect<affine::AffineDialect, arith::ArithDialect, tensor::TensorDialect>();
  ForwardOp::attachInterface<Tiling<ForwardOp>>(context);
  BackwardDataOp::attachInterface<Tiling<BackwardDataOp>>(context);
  BackwardWeightsOp::attachInterface<Tiling<BackwardWeightsOp>>(context);
  BackwardBiasOp::attachInterface<Tiling<BackwardBiasOp>>(context);
}

} // namespace conv
