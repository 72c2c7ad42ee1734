#include "conv/CodeGen/Index.h"

#include "conv/CodeGen/Code.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace conv {

static unsigned bitsFor(Interval range) {
  return range.low > INT32_MIN && range.high < INT32_MAX ? 32 : 64;
}

static Value resized(Code &code, Value value, unsigned bits) {
  Type type = code.b.getIntegerType(bits);
  if (value.getType() == type)
    return value;
  if (bits == 64)
    return arith::ExtSIOp::create(code.b, type, value);
  return arith::TruncIOp::create(code.b, type, value);
}

/// Applies `Op` in as many bits as its operands and its result need.
template <class Op> static Index apply(Code &code, const Index &a, const Index &b, Interval range) {
  unsigned bits = std::max({a.bits(), b.bits(), bitsFor(range)});
  Value left = a.get(code, bits), right = b.get(code, bits);
  auto op = Op::create(code.b, left, right);
  // Only a 64-bit range can have saturated, and so be wrong about overflow.
  if constexpr (llvm::is_one_of<Op, arith::AddIOp, arith::MulIOp>::value)
    if (bits == 32)
      op.setOverflowFlags(arith::IntegerOverflowFlags::nsw);
  return {code, op, range};
}

static Condition compare(Code &code, arith::CmpIPredicate predicate, const Index &a,
                         const Index &b) {
  unsigned bits = std::max(a.bits(), b.bits());
  Value left = a.get(code, bits), right = b.get(code, bits);
  return {code, arith::CmpIOp::create(code.b, predicate, left, right)};
}

Condition Condition::operator&(const Condition &other) const {
  if (isNever() || other.isAlways())
    return *this;
  if (isAlways() || other.isNever())
    return other;
  return {*code, arith::AndIOp::create(code->b, value, other.value)};
}

Index::Index(Code &code, Value value, Interval range) : code(&code) {
  if (range.low >= range.high) {
    addend = range.low;
    return;
  }
  base = resized(code, value, bitsFor(range));
  baseRange = range;
}

unsigned Index::bits() const {
  return std::max({bitsFor(range()), bitsFor(baseRange), bitsFor({addend, addend})});
}

Value Index::get(Code &code, unsigned wanted) const {
  if (!base)
    return code.integer(addend, wanted);
  if (addend == 0)
    return resized(code, base, wanted);
  Value sum = arith::AddIOp::create(code.b, resized(code, base, bits()),
                                    code.integer(addend, bits()), arith::IntegerOverflowFlags::nsw);
  return resized(code, sum, wanted);
}

Index Index::withoutAddend() const {
  Index result = *this;
  result.addend = 0;
  return result;
}

Index Index::knownIn(Interval known) const {
  Interval both{std::max(known.low, range().low), std::min(known.high, range().high)};
  return base ? Index(*code, get(*code, bits()), both) : *this;
}

Index Index::operator+(const Index &other) const {
  Index sum = base ? *this : other;
  if (base && other.base)
    sum = apply<arith::AddIOp>(*code, withoutAddend(), other.withoutAddend(),
                               baseRange + other.baseRange);
  sum.addend = saturatingAdd(addend, other.addend);
  return sum;
}

Index Index::operator*(const Index &other) const {
  if (!base)
    return other.base ? other * *this : Index(saturatingMultiply(addend, other.addend));
  if (other.base) {
    Interval low = range() * other.range().low, high = range() * other.range().high;
    return apply<arith::MulIOp>(*code, *this, other,
                                {std::min(low.low, high.low), std::max(low.high, high.high)});
  }
  int64_t factor = other.addend;
  if (factor == 0 || factor == 1)
    return factor == 0 ? 0 : *this;
  return apply<arith::MulIOp>(*code, withoutAddend(), factor, baseRange * factor) +
         saturatingMultiply(addend, factor);
}

Index Index::operator/(const Index &divisor) const {
  Interval divisors = divisor.range();
  // A choice between two divisions by a constant is much cheaper than one true division.
  if (divisors.high == divisors.low + 1)
    return select(divisor == divisors.low, *this / divisors.low, *this / divisors.high);
  if (divisor.base)
    return apply<arith::DivUIOp>(*divisor.code, *this, divisor, {0, range().high / divisors.low});

  int64_t by = divisor.addend;
  Interval quotients{floorDiv(range().low, by), floorDiv(range().high, by)};
  if (by == 1 || quotients.low == quotients.high)
    return by == 1 ? *this : quotients.low;
  // Whole multiples stay in the constant, and what is divided is never negative.
  Index rest = *this - quotients.low * by;
  return apply<arith::DivUIOp>(*code, rest, by, {0, quotients.high - quotients.low}) +
         quotients.low;
}

Index Index::operator%(const Index &divisor) const {
  if (divisor.base)
    return (*this - *this / divisor * divisor).knownIn({0, divisor.range().high - 1});
  int64_t by = divisor.addend;
  Index rest = *this - floorDiv(range().low, by) * by;
  if (rest.range().high < by)
    return rest;
  return apply<arith::RemUIOp>(*code, rest, by, {0, by - 1});
}

Condition Index::operator<(const Index &other) const {
  if (range().high < other.range().low || range().low >= other.range().high)
    return range().high < other.range().low;
  return compare(*(base ? code : other.code), arith::CmpIPredicate::slt, *this, other);
}

Condition Index::operator==(const Index &other) const {
  if (!base && !other.base)
    return addend == other.addend;
  return compare(*(base ? code : other.code), arith::CmpIPredicate::eq, *this, other);
}

Condition Index::isWithin(int64_t extent) const {
  if (range().high < 0 || extent == 0)
    return false;
  if (range().low >= 0)
    return *this < extent;
  return compare(*code, arith::CmpIPredicate::ult, *this, extent);
}

Index Index::select(const Condition &condition, const Index &yes, const Index &no) {
  if (!condition.value)
    return condition.known ? yes : no;
  Code &code = *condition.code;
  unsigned bits = std::max(yes.bits(), no.bits());
  Value first = yes.get(code, bits), second = no.get(code, bits);
  return {code,
          arith::SelectOp::create(code.b, condition.value, first, second),
          {std::min(yes.range().low, no.range().low), std::max(yes.range().high, no.range().high)}};
}

Index Index::min(const Index &a, const Index &b) {
  if (a.range().high <= b.range().low)
    return a;
  return select(a < b, a, b).knownIn({-kSaturated, std::min(a.range().high, b.range().high)});
}

Index Index::max(const Index &a, const Index &b) {
  return select(a < b, b, a).knownIn({std::max(a.range().low, b.range().low), kSaturated});
}

} // namespace conv
