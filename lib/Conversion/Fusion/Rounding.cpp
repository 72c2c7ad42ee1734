#include "Rounding.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace conv {

/// A bf16 is the high half of an f32, so the low half is carried into it and dropped.
static Value roundedToBf16(ImplicitLocOpBuilder &b, Value value) {
  auto word = [&](int64_t it) -> Value { return arith::ConstantIntOp::create(b, it, 32); };
  Value bits = arith::BitcastOp::create(b, b.getI32Type(), value);
  Value high = arith::ShRUIOp::create(b, bits, word(16));
  Value isOdd = arith::AndIOp::create(b, high, word(1));
  Value bias = arith::AddIOp::create(b, isOdd, word(0x7fff));
  Value carried = arith::AddIOp::create(b, bits, bias);
  Value kept = arith::AndIOp::create(b, carried, word(-0x10000));
  Value rounded = arith::BitcastOp::create(b, b.getF32Type(), kept);
  Value isNan = arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, value, value);
  return arith::SelectOp::create(b, isNan, value, rounded);
}

/// Adding a number 2^13 times as large pushes out the 13 bits that an f16 lacks.
static Value roundedToF16(ImplicitLocOpBuilder &b, Value value) {
  constexpr int64_t kOne = 127 << 23, kTwice = 1 << 23;
  constexpr float kLargestF16 = 65504;
  auto word = [&](int64_t it) -> Value { return arith::ConstantIntOp::create(b, it, 32); };
  auto real = [&](float it) -> Value {
    return arith::ConstantOp::create(b, b.getF32FloatAttr(it));
  };
  Value bits = arith::BitcastOp::create(b, b.getI32Type(), value);
  Value power = arith::AndIOp::create(b, bits, word(0xff * kTwice));
  power = arith::MaxSIOp::create(b, power, word(kOne - 14 * kTwice));
  power = arith::MinSIOp::create(b, power, word(kOne + 15 * kTwice));
  power = arith::AddIOp::create(b, power, word(13 * kTwice));
  Value large = arith::BitcastOp::create(b, b.getF32Type(), power);
  Value size = math::AbsFOp::create(b, value);
  size = arith::AddFOp::create(b, size, large);
  size = arith::SubFOp::create(b, size, large);
  Value overflows = arith::CmpFOp::create(b, arith::CmpFPredicate::OGT, size, real(kLargestF16));
  size = arith::SelectOp::create(b, overflows, real(INFINITY), size);
  return math::CopySignOp::create(b, size, value);
}

Value roundedTo(ImplicitLocOpBuilder &b, FloatType type, Value value) {
  return type.isBF16() ? roundedToBf16(b, value) : roundedToF16(b, value);
}

} // namespace conv
