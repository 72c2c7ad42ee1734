#include "ZeroPoints.h"

#include "Neighbours.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;

namespace conv {

static Value filledWith(ImplicitLocOpBuilder &b, int64_t number, Type element,
                        ArrayRef<OpFoldResult> extents) {
  Value scalar = arith::ConstantIntOp::create(b, element, number);
  return linalg::FillOp::create(b, scalar, Value(tensor::EmptyOp::create(b, extents, element)))
      .result();
}

/// Ones in the shape of `tensor`, but for an extent of 1 along `single`.
static LaidOut onesLike(ImplicitLocOpBuilder &b, const LaidOut &tensor,
                        std::optional<char> single) {
  SmallVector<OpFoldResult> extents = tensor::getMixedSizes(b, b.getLoc(), tensor.value);
  if (single)
    extents[tensor.placeOf(*single)] = b.getIndexAttr(1);
  return {filledWith(b, 1, b.getI8Type(), extents), tensor.layout};
}

/// What `op` gives for these operands, without the dimensions `shared`, along which it is constant.
static LaidOut convolveLike(ImplicitLocOpBuilder &b, ConvOp op, const LaidOut &x, const LaidOut &w,
                            StringRef shared) {
  LaidOut result = resultOf(op);
  SmallVector<int64_t> shape(result.type().getShape());
  std::string kept = result.layout;
  for (char letter : shared) {
    shape[result.placeOf(letter)] = 1;
    std::erase(kept, letter);
  }
  ConvOp sums = createConvOp(b, Direction::Forward, op.getConvolution(), {x, w},
                             {result.type().clone(shape), result.layout});
  return withoutUnits(b, resultOf(sums), kept);
}

/// The sum of each filter's differences from `zeroPoint`.
static LaidOut sumFilters(ImplicitLocOpBuilder &b, const LaidOut &w, Value zeroPoint) {
  auto others = llvm::to_vector(llvm::seq(w.type().getRank()));
  llvm::erase(others, w.placeOf('k'));
  Value zeros = filledWith(b, 0, b.getI32Type(),
                           tensor::getMixedSize(b, b.getLoc(), w.value, w.placeOf('k')));
  auto add = [&](OpBuilder &inner, Location at, ValueRange elements) {
    ImplicitLocOpBuilder body(at, inner);
    Value term = arith::ExtSIOp::create(body, body.getI32Type(), elements[0]);
    if (zeroPoint)
      term = arith::SubIOp::create(body, term, zeroPoint);
    linalg::YieldOp::create(body, Value(arith::AddIOp::create(body, elements[1], term)));
  };
  return {linalg::ReduceOp::create(b, w.value, zeros, others, add)->getResult(0), "c"};
}

static void subtractMultiple(ImplicitLocOpBuilder &b, ConvOp op, const LaidOut &term,
                             Value factor) {
  YieldOp yield = yieldOf(op);
  ImplicitLocOpBuilder inside(op.getLoc(), yield);
  if (TypedAttr constant = uniformValueOf(factor))
    factor = arith::ConstantOp::create(inside, constant);
  else
    factor = epilogueArgumentFor(
        op, {tensor::FromElementsOp::create(b, RankedTensorType::get({}, b.getI32Type()), factor)});
  Value excess = arith::MulIOp::create(inside, epilogueArgumentFor(op, term), factor);
  yield->setOperand(0, arith::SubIOp::create(inside, yield.getValue(), excess));
}

void subtractZeroPoints(ImplicitLocOpBuilder &b, ConvOp op, const ZeroPoints &points) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(op);
  Convolution conv = op.getConvolution();
  LaidOut x = operandOf(op, 0), w = operandOf(op, 1), unitFilter;
  // Without groups, every filter sees the same window.
  std::string shared = conv.groups == 1 ? "c" : "";
  if (points.filter) {
    char filters = conv.transposed ? 'c' : 'k';
    unitFilter = onesLike(b, w, conv.groups == 1 ? std::optional(filters) : std::nullopt);
    subtractMultiple(b, op, convolveLike(b, op, x, unitFilter, shared), points.filter);
  }
  if (!points.images)
    return;
  if (!conv.transposed)
    return subtractMultiple(b, op, sumFilters(b, w, points.filter), points.images);
  // Which taps meet a pixel depends on the output.
  LaidOut unitImage = onesLike(b, x, 'n');
  subtractMultiple(b, op, convolveLike(b, op, unitImage, w, "n"), points.images);
  if (!points.filter)
    return;
  Value both = b.createOrFold<arith::MulIOp>(points.images, points.filter);
  Value negated = b.createOrFold<arith::SubIOp>(arith::ConstantIntOp::create(b, 0, 32), both);
  subtractMultiple(b, op, convolveLike(b, op, unitImage, unitFilter, "n" + shared), negated);
}

void makeSigned(ImplicitLocOpBuilder &b, LaidOut &tensor, Value &zeroPoint) {
  Value empty =
      tensor::EmptyOp::create(b, tensor::getMixedSizes(b, b.getLoc(), tensor.value), b.getI8Type());
  Value sign = arith::ConstantIntOp::create(b, -128, 8);
  size_t rank = tensor.layout.size();
  auto flip = [&](OpBuilder &body, Location at, ValueRange elements) {
    linalg::YieldOp::create(body, at, Value(arith::XOrIOp::create(body, at, elements[0], sign)));
  };
  tensor.value = linalg::GenericOp::create(b, empty.getType(), tensor.value, empty,
                                           SmallVector(2, b.getMultiDimIdentityMap(rank)),
                                           SmallVector(rank, utils::IteratorType::parallel), flip)
                     .getResult(0);
  Value shift = arith::ConstantIntOp::create(b, -128, 32);
  zeroPoint = zeroPoint ? b.createOrFold<arith::AddIOp>(zeroPoint, shift) : shift;
  if (isZero(zeroPoint))
    zeroPoint = nullptr;
}

} // namespace conv
