#include "Float8.h"

#include "conv/CodeGen/Ptx.h"
#include "conv/Problem/Float8.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

#include <bit>

using namespace mlir;

namespace conv {
namespace {

/// Arithmetic on vectors of the bits of f32.
struct FloatWords {
  static constexpr int kFractionBits = 23, kBias = 127;
  static constexpr int32_t kSign = INT32_MIN, kInfinity = 0x7f800000, kNan = 0x7fc00000;

  Code &code;
  int64_t lanes;
  VectorType words = code.vectorOf(ElementType::I32, lanes);
  VectorType floats = code.vectorOf(ElementType::F32, lanes);

  Value filled(int32_t value) const {
    return code.constant(DenseIntElementsAttr::get(words, value));
  }
  template <class Op> Value apply(Value x, int32_t y) const {
    return Op::create(code.b, x, filled(y));
  }
  Value ifBelow(Value x, int32_t limit, Value yes, Value no) const {
    Value isBelow = arith::CmpIOp::create(code.b, arith::CmpIPredicate::slt, x, filled(limit));
    return arith::SelectOp::create(code.b, isBelow, yes, no);
  }
  Value addReal(Value x, double y) const {
    return code.reinterpret(code.add(code.reinterpret(x, floats), code.real(y, floats)), words);
  }
  static int32_t of(double value) { return std::bit_cast<int32_t>(static_cast<float>(value)); }

  /// The number whose last place is worth the format's least subnormal. Sums with it round to the
  /// subnormals, and hold their count in their low bits.
  static double rulerOf(const Float8Format &format) {
    return format.smallestNormal() * (1 << (kFractionBits - format.fractionBits));
  }
};

} // namespace

Value widenFloat8(Code &code, Value stored, ElementType type) {
  using arith::AddIOp, arith::AndIOp, arith::ShLIOp;
  Float8Format format = formatOf(type);
  FloatWords on{code, Code::lanesOf(stored)};
  Value bits = arith::ExtSIOp::create(code.b, on.words, stored);
  Value size = on.apply<AndIOp>(bits, 0x7f);
  Value shifted = on.apply<ShLIOp>(size, FloatWords::kFractionBits - format.fractionBits);
  Value normal =
      on.apply<AddIOp>(shifted, (FloatWords::kBias - format.bias) << FloatWords::kFractionBits);
  double ruler = FloatWords::rulerOf(format);
  Value subnormal = on.addReal(on.apply<arith::OrIOp>(size, FloatWords::of(ruler)), -ruler);
  Value wide = on.ifBelow(size, 1 << format.fractionBits, subnormal, normal);

  constexpr int32_t kE5M2Infinity = 0x7c;
  wide = rowOf(type).encoding == Encoding::E4M3
             ? on.ifBelow(size, kFloat8Nan, wide, on.filled(FloatWords::kNan))
             : on.ifBelow(size, kE5M2Infinity, wide,
                          on.apply<arith::OrIOp>(shifted, FloatWords::kInfinity));
  Value sign = on.apply<AndIOp>(bits, FloatWords::kSign);
  return code.reinterpret(arith::OrIOp::create(code.b, wide, sign), on.floats);
}

Value narrowToFloat8(Code &code, Value wide, ElementType type) {
  using arith::AddIOp, arith::AndIOp, arith::ShRUIOp;
  if (code.target.hasWgmma())
    return ptx::roundToFloat8(code, wide, type);
  Float8Format format = formatOf(type);
  FloatWords on{code, Code::lanesOf(wide)};
  Value bits = code.reinterpret(wide, on.words), size = on.apply<AndIOp>(bits, ~FloatWords::kSign);
  Value clamped = on.apply<arith::MinSIOp>(size, FloatWords::of(format.largest));

  // Adding just under half a unit, and one more if the kept part is odd, rounds to even.
  int dropped = FloatWords::kFractionBits - format.fractionBits;
  Value isOdd = on.apply<AndIOp>(on.apply<ShRUIOp>(clamped, dropped), 1);
  int32_t rebias = (FloatWords::kBias - format.bias) << FloatWords::kFractionBits;
  Value normal = on.apply<ShRUIOp>(
      on.apply<AddIOp>(code.add(clamped, isOdd), (1 << (dropped - 1)) - 1 - rebias), dropped);
  Value subnormal = on.addReal(clamped, FloatWords::rulerOf(format));
  Value narrow = on.ifBelow(size, FloatWords::of(format.smallestNormal()), subnormal, normal);
  narrow = on.ifBelow(size, FloatWords::kInfinity + 1, narrow, on.filled(kFloat8Nan));
  Value sign = on.apply<AndIOp>(on.apply<ShRUIOp>(bits, 24), 0x80);
  return arith::TruncIOp::create(code.b, code.vectorOf(type, on.lanes),
                                 arith::OrIOp::create(code.b, narrow, sign));
}

} // namespace conv
