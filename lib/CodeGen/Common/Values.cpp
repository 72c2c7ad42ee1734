#include "Float8.h"
#include "conv/CodeGen/Code.h"
#include "conv/Dialect/Conv/Problems.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace conv {

static bool isFloat(Value value) { return isa<FloatType>(getElementTypeOrSelf(value)); }

Type Code::typeOf(ElementType type) {
  // LLVM has no fp8, and the CPU no arithmetic in bf16. Their bits move as integers.
  bool isBits = isFloat8(type) || (type == ElementType::BF16 && !target.isGpu());
  return isBits ? b.getIntegerType(rowOf(type).bits) : conv::typeOf(type, b.getContext());
}

VectorType Code::vectorOf(ElementType type, int64_t lanes) {
  return VectorType::get(lanes, typeOf(type));
}

Value Code::constant(TypedAttr value) {
  Value &known = constants[value];
  if (!known) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(entry);
    known = arith::ConstantOp::create(b, value);
  }
  return known;
}

Value Code::integer(int64_t value, unsigned bits) {
  return constant(b.getIntegerAttr(b.getIntegerType(bits), APInt(64, value).zextOrTrunc(bits)));
}

Value Code::zero(Type type) { return constant(b.getZeroAttr(type)); }

Value Code::add(Value x, Value y) {
  if (isFloat(x))
    return arith::AddFOp::create(b, x, y);
  return arith::AddIOp::create(b, x, y);
}

Value Code::real(double value, Type type) {
  FloatAttr scalar = b.getF32FloatAttr(static_cast<float>(value));
  auto vector = dyn_cast<VectorType>(type);
  return constant(vector ? TypedAttr(DenseElementsAttr::get(vector, scalar)) : scalar);
}

Value Code::scale(Value x, double factor) {
  return factor == 1 ? x : arith::MulFOp::create(b, x, real(factor, x.getType()));
}

Value Code::multiplyAdd(Value x, Value y, Value sum) {
  if (!isFloat(x))
    return add(arith::MulIOp::create(b, x, y), sum);
  if (!target.isGpu() && !llvm::is_contained(target.features, "fma"))
    return add(arith::MulFOp::create(b, x, y), sum);
  if (isa<VectorType>(x.getType()))
    return vector::FMAOp::create(b, x, y, sum);
  return math::FmaOp::create(b, x, y, sum);
}

Value Code::select(Condition condition, Value yes, Value no) {
  if (!condition.get())
    return condition.isAlways() ? yes : no;
  return arith::SelectOp::create(b, condition.get(), yes, no);
}

Value Code::widen(Value stored, ElementType type) {
  int64_t lanes = lanesOf(stored);
  VectorType wide = vectorOf(widened(type), lanes);
  if (type == widened(type))
    return stored;
  if (isFloat8(type))
    return widenFloat8(*this, stored, type);
  if (type == ElementType::I8)
    return arith::ExtSIOp::create(b, wide, stored);
  if (type == ElementType::F16)
    return arith::ExtFOp::create(b, wide, stored);

  // A bf16 is the high half of an f32. A GPU holds two to a register, and takes one op for each.
  bool isPaired = target.isGpu() && lanes % 2 == 0;
  VectorType words = vectorOf(ElementType::I32, isPaired ? lanes / 2 : lanes);
  auto filled = [&](int32_t value) { return constant(DenseIntElementsAttr::get(words, value)); };
  Value bits =
      isPaired ? reinterpret(stored, words)
               : arith::ExtUIOp::create(b, words, reinterpret(stored, wide.clone(b.getI16Type())));
  Value result = arith::ShLIOp::create(b, bits, filled(16));
  if (isPaired)
    result = zip(result, arith::AndIOp::create(b, bits, filled(-0x10000)), 0, lanes);
  return reinterpret(result, wide);
}

Value Code::narrow(Value wide, ElementType type) {
  VectorType stored = vectorOf(type, lanesOf(wide));
  if (type == widened(type))
    return wide;
  if (isFloat8(type))
    return narrowToFloat8(*this, wide, type);
  if (type == ElementType::I8)
    return arith::TruncIOp::create(b, stored, wide);
  if (type == ElementType::F16 || target.isGpu())
    return arith::TruncFOp::create(b, stored, wide);

  // Adding just under half a unit, and one more if the kept part is odd, rounds to even.
  VectorType words = stored.clone(b.getI32Type());
  auto filled = [&](int32_t value) { return constant(DenseIntElementsAttr::get(words, value)); };
  Value bits = reinterpret(wide, words);
  Value isOdd = arith::AndIOp::create(b, arith::ShRUIOp::create(b, bits, filled(16)), filled(1));
  Value rounded = arith::ShRUIOp::create(b, add(add(bits, isOdd), filled(0x7fff)), filled(16));
  Value isNan = arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, wide, wide);
  return arith::TruncIOp::create(b, stored,
                                 arith::SelectOp::create(b, isNan, filled(0x7fc0), rounded));
}

int64_t Code::lanesOf(Value vector) { return cast<VectorType>(vector.getType()).getNumElements(); }

Value Code::splat(Value scalar, int64_t lanes) {
  return vector::BroadcastOp::create(b, VectorType::get(lanes, scalar.getType()), scalar);
}

Value Code::pack(ValueRange scalars) {
  auto type = VectorType::get(static_cast<int64_t>(scalars.size()), scalars.front().getType());
  return vector::FromElementsOp::create(b, type, scalars);
}

Value Code::element(Value vector, int64_t lane) {
  return vector::ExtractOp::create(b, vector, lane);
}

Value Code::slice(Value vector, int64_t first, int64_t lanes) {
  if (lanes == lanesOf(vector))
    return vector;
  return vector::ShuffleOp::create(b, vector, vector,
                                   llvm::to_vector(llvm::seq(first, first + lanes)));
}

Value Code::zip(Value x, Value y, int64_t first, int64_t lanes) {
  SmallVector<int64_t> sources;
  for (int64_t lane = 0; lane < lanes; ++lane)
    sources.push_back(first + lane / 2 + lane % 2 * lanesOf(x));
  return vector::ShuffleOp::create(b, x, y, sources);
}

Value Code::sumOfLanes(Value vector) {
  for (int64_t half = lanesOf(vector) / 2; half > 0; half /= 2) {
    Value low = slice(vector, 0, half);
    vector = add(low, slice(vector, half, half));
  }
  return vector;
}

Value Code::lanesWithin(Index first, int64_t step, const Size &extent, int64_t lanes) {
  SizeRange reach = first.range() + Interval{0, lanes - 1} * step;
  if (reach.isWithin(extent))
    return nullptr;
  unsigned bits = std::max(
      {first.bits(), Index(reach.low).bits(), Index(reach.high).bits(), Index(extent).bits()});
  SmallVector<APInt> steps;
  for (int64_t lane = 0; lane < lanes; ++lane)
    steps.push_back(APInt(64, lane * step).zextOrTrunc(bits));
  Value offsets =
      constant(DenseElementsAttr::get(VectorType::get(lanes, b.getIntegerType(bits)), steps));
  Value indices = add(splat(first.get(*this, bits), lanes), offsets);
  return arith::CmpIOp::create(b, arith::CmpIPredicate::ult, indices,
                               splat(Index(extent).get(*this, bits), lanes));
}

Value Code::bothMasks(Value x, Value y) {
  if (!x || !y)
    return x ? x : y;
  return arith::AndIOp::create(b, x, y);
}

} // namespace conv
