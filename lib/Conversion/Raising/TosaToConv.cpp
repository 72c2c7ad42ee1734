#include "Neighbours.h"
#include "SplitGroups.h"
#include "Spreading.h"
#include "conv/Passes.h"
#include "conv/Problem/Error.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace conv {

#define GEN_PASS_DEF_CONVERTTOSATOCONVPASS
#include "conv/Passes.h.inc"

template <class Op> static Convolution windowsOf(Op op) {
  Convolution conv;
  for (auto [axis, stride] : llvm::enumerate(op.getStride()))
    conv.windows.push_back(
        {stride, op.getDilation()[axis], op.getPad()[2 * axis], op.getPad()[2 * axis + 1]});
  return conv;
}

static void checkTensors(Operation *op) {
  for (Type type : llvm::concat<Type>(op->getOperandTypes(), op->getResultTypes()))
    if (auto tensor = dyn_cast<RankedTensorType>(type); !tensor || tensor.getEncoding())
      refuse("a tensor is unranked, or has an encoding");
}

/// The i8 that the operand holds, or null for zero. TOSA allows other types nothing but zero.
static Value zeroPointOf(ImplicitLocOpBuilder &b, Value operand) {
  if (!getElementTypeOrSelf(operand).isSignlessInteger(8) || isZero(operand))
    return nullptr;
  if (TypedAttr constant = uniformValueOf(operand))
    return arith::ConstantOp::create(b, constant);
  return tensor::ExtractOp::create(b, operand, Value(arith::ConstantIndexOp::create(b, 0)));
}

/// Reads the windows of `source`, and gives the operands their layouts. TOSA's padding holds the
/// images' `zeroPoint`, and so is written out unless that is zero.
static Convolution readWindows(ImplicitLocOpBuilder &b, Operation *source, LaidOut &x, LaidOut &w,
                               Value zeroPoint) {
  Convolution conv;
  std::vector<Window> writtenPads;
  if (auto plain = dyn_cast<tosa::Conv2DOp>(source)) {
    conv = windowsOf(plain);
  } else if (auto volume = dyn_cast<tosa::Conv3DOp>(source)) {
    conv = windowsOf(volume);
    x.layout = "ndhwc";
    w.layout = "kdhwc";
  } else if (auto depthwise = dyn_cast<tosa::DepthwiseConv2DOp>(source)) {
    w.layout = "hwgk";
    conv = windowsOf(depthwise);
    conv.groups = w.extent('g');
    if (conv.groups == kDynamic)
      refuse("its number of groups is dynamic");
    w = withUnits(b, merged(b, w, 'g', 'k'), "c");
  } else {
    auto op = cast<tosa::TransposeConv2DOp>(source);
    conv.transposed = true;
    w.layout = "chwk";
    for (auto [axis, stride] : llvm::enumerate(op.getStride()))
      writtenPads.push_back(addTransposedAxis(
          conv, stride, /*dilation=*/1, op.getOutPad()[2 * axis], op.getOutPad()[2 * axis + 1]));
  }
  if (zeroPoint && !conv.transposed)
    for (Window &window : conv.windows)
      writtenPads.push_back(
          {.padLow = std::exchange(window.padLow, 0), .padHigh = std::exchange(window.padHigh, 0)});
  x = padded(b, x, writtenPads, zeroPoint);
  return conv;
}

/// `replaced` is a convolution, or the concatenation of one's groups.
static Value raiseTosa(ImplicitLocOpBuilder &b, Operation *replaced) {
  SmallVector<Operation *> groups =
      isa<tosa::ConcatOp>(replaced) ? groupsJoinedBy(replaced) : SmallVector{replaced};
  Operation *source = groups.front();
  checkTensors(source);
  checkTensors(replaced);
  LaidOut x{joinedOperand(b, groups, Input), "nhwc"}, w{joinedOperand(b, groups, Weight), "khwc"},
      bias{joinedOperand(b, groups, Bias), "c"};
  ZeroPoints points{zeroPointOf(b, source->getOperand(InputZeroPoint)),
                    zeroPointOf(b, source->getOperand(WeightZeroPoint))};
  Convolution conv = readWindows(b, source, x, w, points.images);
  conv.groups *= std::ssize(groups);
  for (Value *point : {&points.images, &points.filter})
    if (*point)
      *point = b.createOrFold<arith::ExtSIOp>(b.getI32Type(), *point);

  auto type = cast<RankedTensorType>(replaced->getResultTypes()[0]);
  ConvOp op = createConvOp(b, Direction::Forward, conv, {x, w}, {type, x.layout});
  problemOf(op).check();
  if (auto isLocal = source->getAttrOfType<BoolAttr>("local_bound"); isLocal && isLocal.getValue())
    op->setAttr(ConvDialect::kLocal, b.getUnitAttr());
  subtractZeroPoints(b, op, points);
  if (llvm::all_of(groups, [](Operation *group) { return isZero(group->getOperand(Bias)); }))
    return op->getResult(0);
  if (bias.extent('c') == kDynamic)
    refuse("its bias has a dynamic extent, so it may or may not be broadcast");
  b.setInsertionPoint(op);
  addToResult(op, withoutUnits(b, bias, bias.extent('c') == 1 ? "" : "c"));
  return op->getResult(0);
}

namespace {
struct ConvertTosaToConv final : impl::ConvertTosaToConvPassBase<ConvertTosaToConv> {
  void runOnOperation() override {
    raiseEach(getOperation(), [](Operation *op) { return !groupsJoinedBy(op).empty(); }, raiseTosa);
    raiseEach(getOperation(),
              llvm::IsaPred<tosa::Conv2DOp, tosa::Conv3DOp, tosa::DepthwiseConv2DOp,
                            tosa::TransposeConv2DOp>,
              raiseTosa);
  }
};
} // namespace

} // namespace conv
