// Integer arithmetic for generated code.
#pragma once

#include "conv/Problem/Size.h"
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
///
/// The constant and the range may be formulas of the call's sizes. The host then does the
/// arithmetic between them, and the kernel takes the outcome as an argument.
class Index {
public:
  Index(int64_t constant = 0) : addend(constant) {}
  Index(Size size) : addend(std::move(size)) {}
  /// `value` is an i32 or an i64 that lies in `range`.
  Index(Code &code, mlir::Value value, const SizeRange &range);

  SizeRange range() const { return {baseRange.low + addend, baseRange.high + addend}; }
  bool isConstant() const { return !base && addend.isConstant(); }
  /// The two parts. The base is null in a constant.
  mlir::Value computedPart() const;
  int64_t constantPart() const { return addend.constantTerm(); }
  /// What the addend has beside its constant.
  Size formulaPart() const { return addend - addend.constantTerm(); }
  /// The bits that the whole value needs: 32 or 64.
  unsigned bits() const;
  mlir::Value get(Code &code, unsigned bits) const;

  Index operator+(const Index &other) const;
  Index operator-(const Index &other) const { return *this + other * -1; }
  Index operator*(const Index &other) const;
  /// Rounds down. The divisor must be positive; if it is not a constant, this must not be negative.
  Index operator/(const Index &divisor) const;
  Index operator%(const Index &divisor) const;
  /// Of two that are not negative.
  Index operator^(const Index &other) const;

  Condition operator<(const Index &other) const;
  Condition operator==(const Index &other) const;
  /// Whether this lies in [0, extent).
  Condition isWithin(const Size &extent) const;

  static Index select(const Condition &condition, const Index &yes, const Index &no);
  static Index min(const Index &a, const Index &b);
  static Index max(const Index &a, const Index &b);

  /// The same value, known to lie in `range`.
  Index knownIn(const SizeRange &range) const;

private:
  Index withoutAddend() const;
  Index dividedByArgument(const Size &divisor) const;
  /// Where an operation on this and `other` is written.
  Code &codeWith(const Index &other) const;

  Code *code = nullptr;
  mlir::Value base;
  SizeRange baseRange;
  Size addend;
};

} // namespace conv
