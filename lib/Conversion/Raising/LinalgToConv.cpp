#include "Cropping.h"
#include "Neighbours.h"
#include "OnBuffers.h"
#include "Spreading.h"
#include "conv/Passes.h"
#include "conv/Problem/Error.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace conv {

#define GEN_PASS_DEF_CONVERTLINALGTOCONVPASS
#include "conv/Passes.h.inc"

/// Leaves images and a filter that a conv op can take, without the zeros that were put into them.
static void prepareOperands(ImplicitLocOpBuilder &b, LinalgConvolution &it) {
  cropDynamicAxes(b, it);
  peelImages(it.images, it.conv);
  it.images = merged(b, it.images, 'g', 'c');
  peelImages(it.images, it.conv);
  it.filter = merged(b, it.filter, 'g', 'k');
  peelTransposes(it.filter);
  // A filter's zeros count where it has a zero point.
  if (!it.zeroPoints.images && !it.zeroPoints.filter)
    foldSpreadFilter(it);
  foldSpreadImages(b, it);
  if (!it.conv.transposed)
    cropStaticAxes(b, it);
  it.images = withUnits(b, it.images, "nc");
  it.filter = withUnits(b, it.filter, "kc" + spatialLetters(it.conv.windows.size()));
}

static Value raiseLinalg(ImplicitLocOpBuilder &b, Operation *source) {
  auto loops = cast<linalg::LinalgOp>(source);
  Operation *zeroFill = zeroFillBefore(source, source->getOperands().back());
  LinalgConvolution it = readLoops(b, loops);
  prepareOperands(b, it);
  LaidOut grouped = merged(b, it.init, 'g', 'c');
  LaidOut init = withUnits(b, grouped, "nc" + spatialLetters(it.conv.windows.size()));
  if (init.type().getElementType().isInteger(8))
    refuse("it sums in i8");

  ConvOp op = createConvOp(b, Direction::Forward, it.conv, {it.images, it.filter},
                           {init.type(), init.layout});
  problemOf(op).check();
  subtractZeroPoints(b, op, it.zeroPoints);
  bool isOnBuffers = loops.hasPureBufferSemantics();
  if (isOnBuffers ? !zeroFill : !isZero(it.init.value))
    addToResult(op, init);
  if (isOnBuffers) {
    callOnBuffers(b, op, init.value);
    if (zeroFill)
      zeroFill->erase();
    return nullptr;
  }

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
    auto isCandidate = [](Operation *op) {
      return isa<linalg::LinalgOp>(op) && looksConvolved(cast<linalg::LinalgOp>(op));
    };
    raiseEach(getOperation(), isCandidate, raiseLinalg);
  }
};
} // namespace

} // namespace conv
