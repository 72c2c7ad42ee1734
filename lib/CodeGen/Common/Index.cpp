#include "conv/CodeGen/Index.h"

#include "conv/CodeGen/Arguments.h"
#include "conv/CodeGen/Code.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace conv {

static unsigned bitsFor(const SizeRange &range) {
  if (!range.isConstant())
    return Arguments::current().bitsFor(range);
  return range.low.typical() > INT32_MIN && range.high.typical() < INT32_MAX ? 32 : 64;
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
template <class Op>
static Index apply(Code &code, const Index &a, const Index &b, const SizeRange &range) {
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

Index::Index(Code &code, Value value, const SizeRange &range) : code(&code) {
  if (isKnownAtMost(range.high, range.low)) {
    addend = range.low;
    return;
  }
  base = resized(code, value, bitsFor(range));
  baseRange = range;
}

Code &Index::codeWith(const Index &other) const {
  return base ? *code : other.base ? *other.code : Arguments::current().code();
}

unsigned Index::bits() const {
  return std::max({bitsFor(range()), bitsFor(baseRange), bitsFor({addend, addend})});
}

Value Index::get(Code &code, unsigned wanted) const {
  auto addendIn = [&](unsigned bits) {
    return addend.isConstant() ? code.integer(addend, bits)
                               : Arguments::current().valueOf(addend, bits);
  };
  if (!base)
    return addendIn(wanted);
  if (addend == 0)
    return resized(code, base, wanted);
  unsigned needed = bits();
  Value left = resized(code, base, needed), right = addendIn(needed);
  Value sum = arith::AddIOp::create(code.b, left, right, arith::IntegerOverflowFlags::nsw);
  return resized(code, sum, wanted);
}

Value Index::computedPart() const {
  if (addend.isConstant())
    return base;
  Index computed = *this - constantPart();
  return computed.get(codeWith(*this), computed.bits());
}

Index Index::withoutAddend() const {
  Index result = *this;
  result.addend = 0;
  return result;
}

Index Index::knownIn(const SizeRange &known) const {
  if (!base)
    return *this;
  // Either bound is right, and the one that is given keeps a formula short.
  auto [low, high] = range();
  return {*code,
          get(*code, bits()),
          {isKnownAtMost(known.low, low) ? low : known.low,
           isKnownAtMost(high, known.high) ? high : known.high}};
}

Index Index::operator+(const Index &other) const {
  Index sum = base ? *this : other;
  if (base && other.base)
    sum = apply<arith::AddIOp>(*code, withoutAddend(), other.withoutAddend(),
                               baseRange + other.baseRange);
  sum.addend = addend + other.addend;
  return sum;
}

Index Index::operator*(const Index &other) const {
  if (!base)
    return other.base ? other * *this : Index(addend * other.addend);
  if (other.base) {
    SizeRange low = range() * other.range().low, high = range() * other.range().high;
    return apply<arith::MulIOp>(*code, *this, other,
                                {leastOf(low.low, high.low), mostOf(low.high, high.high)});
  }
  const Size &factor = other.addend;
  if (factor == 0 || factor == 1)
    return factor == 0 ? 0 : *this;
  return apply<arith::MulIOp>(*code, withoutAddend(), factor, baseRange * factor) + addend * factor;
}

Index Index::dividedByArgument(const Size &divisor) const {
  // The points of a tile then share one bound, and the call has fewer limits to check.
  constexpr int64_t kCoarseness = 1024;
  Size high = range().high;
  high += roundUp(high.constantTerm(), kCoarseness) - high.constantTerm();
  unsigned needed = std::max(bits(), Index(divisor).bits());
  return {*code, Arguments::current().divide(get(*code, needed), divisor), {0, high / divisor}};
}

Index Index::operator/(const Index &divisor) const {
  auto [least, most] = divisor.range();
  if (!divisor.base && !base)
    return addend / divisor.addend;
  // A choice between two divisions by a constant is much cheaper than one true division.
  if (most == least + 1)
    return select(divisor == least, *this / least, *this / most);
  if (divisor.base)
    return apply<arith::DivUIOp>(*divisor.code, *this, divisor, {0, range().high / least});
  if (!divisor.isConstant())
    return dividedByArgument(divisor.addend);

  int64_t by = divisor.addend;
  SizeRange quotients{range().low / by, range().high / by};
  if (by == 1 || quotients.low == quotients.high)
    return by == 1 ? *this : quotients.low;
  // Whole multiples stay in the constant, and what is divided is never negative.
  Index rest = *this - quotients.low * by;
  return apply<arith::DivUIOp>(*code, rest, by, {0, quotients.high - quotients.low}) +
         quotients.low;
}

Index Index::operator%(const Index &divisor) const {
  if (!divisor.base && !base)
    return addend % divisor.addend;
  if (!divisor.base && range().isWithin(divisor.addend))
    return *this;
  if (!divisor.isConstant())
    return (*this - *this / divisor * divisor).knownIn({0, divisor.range().high - 1});
  int64_t by = divisor.addend;
  Index rest = *this - range().low / by * by;
  if (isKnownAtMost(rest.range().high, by - 1))
    return rest;
  return apply<arith::RemUIOp>(*code, rest, by, {0, by - 1});
}

Index Index::operator^(const Index &other) const {
  if (isConstant() && other.isConstant())
    return constantPart() ^ other.constantPart();
  int64_t high = std::max(range().bounds().high, other.range().bounds().high);
  return apply<arith::XOrIOp>(codeWith(other), *this, other,
                              {0, static_cast<int64_t>(llvm::NextPowerOf2(high)) - 1});
}

Condition Index::operator<(const Index &other) const {
  if (isKnownAtMost(range().high + 1, other.range().low))
    return true;
  if (isKnownAtMost(other.range().high, range().low))
    return false;
  return compare(codeWith(other), arith::CmpIPredicate::slt, *this, other);
}

Condition Index::operator==(const Index &other) const {
  if (isConstant() && other.isConstant())
    return addend == other.addend;
  return compare(codeWith(other), arith::CmpIPredicate::eq, *this, other);
}

Condition Index::isWithin(const Size &extent) const {
  if (isKnownAtMost(range().high, -1) || extent == 0)
    return false;
  if (isKnownAtMost(0, range().low))
    return *this < extent;
  return compare(codeWith(*this), arith::CmpIPredicate::ult, *this, extent);
}

/// `yes` or `no`, which is known to lie in `range`.
static Index selectWithin(Code &code, Value condition, const Index &yes, const Index &no,
                          const SizeRange &range) {
  unsigned bits = std::max(yes.bits(), no.bits());
  Value first = yes.get(code, bits), second = no.get(code, bits);
  return {code, arith::SelectOp::create(code.b, condition, first, second), range};
}

Index Index::select(const Condition &condition, const Index &yes, const Index &no) {
  if (!condition.value)
    return condition.known ? yes : no;
  return selectWithin(
      *condition.code, condition.value, yes, no,
      {leastOf(yes.range().low, no.range().low), mostOf(yes.range().high, no.range().high)});
}

Index Index::min(const Index &a, const Index &b) {
  if (!a.base && !b.base)
    return leastOf(a.addend, b.addend);
  if (isKnownAtMost(a.range().high, b.range().low))
    return a;
  Condition isLess = a < b;
  SizeRange range{leastOf(a.range().low, b.range().low), leastOf(a.range().high, b.range().high)};
  return isLess.value ? selectWithin(*isLess.code, isLess.value, a, b, range) : b.knownIn(range);
}

Index Index::max(const Index &a, const Index &b) {
  if (!a.base && !b.base)
    return mostOf(a.addend, b.addend);
  Condition isLess = a < b;
  SizeRange range{mostOf(a.range().low, b.range().low), mostOf(a.range().high, b.range().high)};
  return isLess.value ? selectWithin(*isLess.code, isLess.value, b, a, range)
                      : (isLess.known ? b : a).knownIn(range);
}

} // namespace conv
