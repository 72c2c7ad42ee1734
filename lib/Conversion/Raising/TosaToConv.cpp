#include "Neighbours.h"
#include "conv/Passes.h"
#include "conv/Problem/Error.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"

using namespace mlir;

namespace conv {

#define GEN_PASS_DEF_CONVERTTOSATOCONVPASS
#include "conv/Passes.h.inc"

/// All four ops take these, in this order.
enum TosaOperand : uint8_t { Input, Weight, Bias, InputZeroPoint, WeightZeroPoint };

template <class Op> static Convolution windowsOf(Op op) {
  Convolution conv;
  for (auto [axis, stride] : llvm::enumerate(op.getStride()))
    conv.windows.push_back(
        {stride, op.getDilation()[axis], op.getPad()[2 * axis], op.getPad()[2 * axis + 1]});
  return conv;
}

/// TOSA's `out_pad` lengthens the result, and a conv op's pads crop it. So pixels of zeros are
/// added to the images until there is enough to crop.
static Convolution transposedWindowsOf(ImplicitLocOpBuilder &b, tosa::TransposeConv2DOp op,
                                       LaidOut &x) {
  Convolution conv{.transposed = true};
  std::vector<Window> zeros;
  for (auto [axis, stride] : llvm::enumerate(op.getStride())) {
    int64_t before = op.getOutPad()[2 * axis], after = op.getOutPad()[2 * axis + 1];
    int64_t low = ceilDiv(std::max<int64_t>(before, 0), stride),
            high = std::max<int64_t>(after, 0) / stride;
    after -= high * stride;
    zeros.push_back({.padLow = low, .padHigh = high});
    conv.windows.push_back({stride, 1, low * stride - before, std::max<int64_t>(-after, 0),
                            std::max<int64_t>(after, 0)});
  }
  x = padded(b, x, zeros);
  return conv;
}

static void checkOperands(Operation *op) {
  for (Type type : llvm::concat<Type>(op->getOperandTypes(), op->getResultTypes()))
    if (auto tensor = dyn_cast<RankedTensorType>(type); !tensor || tensor.getEncoding())
      refuse("a tensor is unranked, or has an encoding");
  if (!isZero(op->getOperand(InputZeroPoint)) || !isZero(op->getOperand(WeightZeroPoint)))
    refuse("its zero points are not constant zeros");
}

static Value raiseTosa(ImplicitLocOpBuilder &b, Operation *source) {
  checkOperands(source);
  LaidOut x{source->getOperand(Input), "nhwc"}, w{source->getOperand(Weight), "khwc"};
  Convolution conv;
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
    conv = transposedWindowsOf(b, cast<tosa::TransposeConv2DOp>(source), x);
    w.layout = "chwk";
  }

  auto type = cast<RankedTensorType>(source->getResultTypes()[0]);
  ConvOp op = createConvOp(b, Direction::Forward, conv, {x, w}, {type, x.layout});
  problemOf(op).check();
  LaidOut bias{source->getOperand(Bias), "c"};
  if (isZero(bias.value))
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
    raiseEach(getOperation(),
              llvm::IsaPred<tosa::Conv2DOp, tosa::Conv3DOp, tosa::DepthwiseConv2DOp,
                            tosa::TransposeConv2DOp>,
              raiseTosa);
  }
};
} // namespace

} // namespace conv
