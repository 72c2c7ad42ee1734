// Integer arithmetic for generated code.
#pragma once

#include "conv/Problem/Arithmetic.h"
#include "mlir/IR/Value.h"

namespace conv {

class Code;

/// A truth value, which may be known already.
class Condition {
public:
  Condition(bool known = true) : known(known) {}
  Condition(Code &code, mlir::Value value) : code(&code), value(value) {}

  bool isAlways() const { return !value && known; }
  bool isNever() const { return !value && !known; }
  /// The i1 of a condition that is not known.
  mlir::Value get() const { return value; }

  Condition operator&(const Condition &other) const;

private:
  friend class Index;
  Code *code = nullptr;
  mlir::Value value;
  bool known = false;
};

/// An integer, held as a computed base plus a constant, together with the range of its values.
///
/// The range does three jobs. A bounds check that cannot fail is never emitted. Arithmetic is done
/// in 32 bits wherever that is proven enough, and in 64 elsewhere, so no size overflows. And since
/// the constant stays apart, the accesses of an unrolled block share one address register.
class Index {
public:
  Index(int64_t constant = 0) : addend(constant) {}
  /// `value` is an i32 or an i64 that lies in `range`.
  Index(Code &code, mlir::Value value, Interval range);

  Interval range() const { return baseRange + Interval{addend, addend}; }
  bool isConstant() const { return !base; }
  /// The two parts. The base is null in a constant.
  mlir::Value computedPart() const { return base; }
  int64_t constantPart() const { return addend; }
  /// The bits that the whole value needs: 32 or 64.
  unsigned bits() const;
  mlir::Value get(Code &code, unsigned bits) const;

  Index operator+(const Index &other) const;
  Index operator-(const Index &other) const { return *this + other * -1; }
  Index operator*(const Index &other) const;
  /// Rounds down. The divisor must be positive; if it is not a constant, this must not be negative.
  Index operator/(const Index &divisor) const;
  Index operator%(const Index &divisor) const;

  Condition operator<(const Index &other) const;
  Condition operator==(const Index &other) const;
  /// Whether this lies in [0, extent).
  Condition isWithin(int64_t extent) const;

  static Index select(const Condition &condition, const Index &yes, const Index &no);
  static Index min(const Index &a, const Index &b);
  static Index max(const Index &a, const Index &b);

  /// The same value, known to lie in `range`.
  Index knownIn(Interval range) const;

private:
  Index withoutAddend() const;

  Code *code = nullptr;
  mlir::Value base;
  Interval baseRange;
  int64_t addend = 0;
};

} // namespace conv
