#include "LoopRoles.h"
#include "Neighbours.h"
#include "conv/Dialect/Conv/Hosting.h"
#include "conv/Passes.h"
#include "conv/Problem/Error.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

using namespace mlir;

namespace conv {

#define GEN_PASS_DEF_CONVERTLINALGTOCONVPASS
#include "conv/Passes.h.inc"

/// linalg reads as much of the images as the result needs, and a conv op all that it can.
static void cropImages(ImplicitLocOpBuilder &b, LinalgConvolution &it) {
  SmallVector<int64_t> shape(it.images.type().getShape());
  for (auto [letter, window] : llvm::zip(spatialLetters(it.conv.windows.size()), it.conv.windows)) {
    int64_t &extent = shape[it.images.placeOf(letter)];
    int64_t outputs = it.init.extent(letter), taps = it.filter.extent(letter);
    if (std::min({extent, outputs, taps, window.stride, window.dilation}) < 1)
      continue;
    if (int64_t needed = (outputs - 1) * window.stride + window.span(taps);
        extent >= needed + window.stride)
      extent = needed;
  }
  if (it.images.type().getShape() == ArrayRef(shape))
    return;
  SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(b, b.getLoc(), it.images.value);
  for (auto [size, extent] : llvm::zip(sizes, shape))
    size = extent == kDynamic ? size : b.getIndexAttr(extent);
  SmallVector<OpFoldResult> zeros(shape.size(), b.getIndexAttr(0)),
      ones(shape.size(), b.getIndexAttr(1));
  it.images.value = tensor::ExtractSliceOp::create(b, it.images.value, zeros, sizes, ones);
}

/// The filter with its taps in reverse, and with the roles of its channels exchanged.
static LaidOut mirrored(ImplicitLocOpBuilder &b, const LaidOut &filter) {
  AffineMap identity = b.getMultiDimIdentityMap(filter.layout.size());
  SmallVector<AffineExpr> sources(identity.getResults());
  std::string layout = filter.layout;
  for (auto [letter, source] : llvm::zip(layout, sources)) {
    if (letter == 'k' || letter == 'c')
      letter = letter == 'k' ? 'c' : 'k';
    else
      source = filter.extent(letter) - 1 - source;
  }
  auto copy = linalg::GenericOp::create(
      b, filter.type(), filter.value,
      Value(tensor::EmptyOp::create(b, filter.type(), ValueRange())),
      ArrayRef{AffineMap::get(sources.size(), 0, sources, b.getContext()), identity},
      SmallVector(sources.size(), utils::IteratorType::parallel),
      [](OpBuilder &body, Location at, ValueRange elements) {
        linalg::YieldOp::create(body, at, elements.front());
      });
  return {copy.getResult(0), layout};
}

/// linalg has no transposed convolution, so exporters spread the images out among zeros.
static void foldSpreading(ImplicitLocOpBuilder &b, LaidOut &x, LaidOut &w, Convolution &conv) {
  auto spread = x.value.getDefiningOp<tensor::InsertSliceOp>();
  if (!spread || !isZero(spread.getDest()) || spread->getNumOperands() > 2 || conv.groups != 1 ||
      spread.getDroppedDims().any() || !w.type().hasStaticShape() || !x.type().hasStaticShape())
    return;
  LaidOut source{spread.getSource(), x.layout};
  std::vector<Window> windows = conv.windows;
  for (auto [letter, window] : llvm::zip(spatialLetters(windows.size()), windows)) {
    int64_t step = spread.getStaticStride(x.placeOf(letter)),
            before = spread.getStaticOffset(x.placeOf(letter)) + window.padLow,
            all = x.extent(letter) + window.padLow + window.padHigh,
            after = all - before - (source.extent(letter) - 1) * step - 1,
            reach = window.span(w.extent(letter)) - 1;
    if (window.stride != 1 || step < 1 || before > reach || after - reach >= step)
      return;
    window = {step, window.dilation, reach - before, std::max<int64_t>(reach - after, 0),
              std::max<int64_t>(after - reach, 0)};
  }
  if (source.extent('n') != x.extent('n') || source.extent('c') != x.extent('c'))
    return;
  x = source;
  w = mirrored(b, w);
  conv.windows = windows;
  conv.transposed = true;
}

/// Where extents are dynamic, only the running program can tell that linalg takes all the outputs.
static void assertExtents(ImplicitLocOpBuilder &b, ConvOp op, const LaidOut &init) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(op);
  LaidOut result = resultOf(op);
  SmallVector<OpFoldResult> implied = resultExtentsOf(b, op).value_or(SmallVector<OpFoldResult>());
  for (auto [dim, letter, extent] : llvm::enumerate(result.layout, implied)) {
    if (letter == 'n' || letter == 'c' || result.extent(letter) != kDynamic)
      continue;
    Value stated = b.createOrFold<tensor::DimOp>(init.value, static_cast<int64_t>(dim));
    cf::AssertOp::create(
        b, arith::CmpIOp::create(b, arith::CmpIPredicate::eq, stated, cast<Value>(extent)),
        "the result of a convolution is not as large as its images imply");
  }
}

static Value raiseLoops(ImplicitLocOpBuilder &b, Operation *loops) {
  LinalgConvolution it = readLoops(cast<linalg::LinalgOp>(loops));
  for (Type type : loops->getOperandTypes())
    if (cast<RankedTensorType>(type).getEncoding())
      refuse("a tensor has an encoding");
  cropImages(b, it);
  peelImages(it.images, it.conv);
  LaidOut x = withUnits(b, merged(b, it.images, 'g', 'c'), "nc");
  LaidOut w = withUnits(b, merged(b, it.filter, 'g', 'k'), "kc");
  LaidOut grouped = merged(b, it.init, 'g', 'c'), init = withUnits(b, grouped, "nc");
  foldSpreading(b, x, w, it.conv);
  if (init.type().getElementType().isInteger(8))
    refuse("it sums in i8");

  ConvOp op = createConvOp(b, Direction::Forward, it.conv, {x, w}, {init.type(), init.layout});
  problemOf(op).check();
  if (!isZero(it.init.value))
    addToResult(op, init);
  assertExtents(b, op, init);

  LaidOut y = withoutUnits(b, resultOf(op), grouped.layout);
  if (it.init.has('g') && it.init.has('c'))
    y = split(b, y, 'c', it.conv.groups);
  else if (it.init.has('g'))
    y.layout[y.placeOf('c')] = 'g';
  return transposed(b, y, it.init.layout).value;
}

namespace {
struct ConvertLinalgToConv final : impl::ConvertLinalgToConvPassBase<ConvertLinalgToConv> {
  void runOnOperation() override {
    auto looksConvolved = [](Operation *op) {
      return isa<linalg::LinalgOp>(op) && slidesWindow(cast<linalg::LinalgOp>(op));
    };
    raiseEach(getOperation(), looksConvolved, raiseLoops);
  }
};
} // namespace

} // namespace conv
