// An extent, a stride or a count: a constant, or a formula of the sizes that a call gives.
//
// A formula is a polynomial whose factors are symbols, quotients, minima and maxima. It also has a
// typical value, by which schedules are chosen and priced. Whatever decides if code is right must
// hold at every size, so
//
//   - `a == b` says that the two are equal at all sizes, and `a != b` that they may differ;
//   - `a < b` and its like, and the conversion to an integer, throw `NeedsExactSizes` where the
//     answer depends on the sizes. Code that knows only constants thus refuses, and is never wrong.
#pragma once

#include "conv/Problem/Arithmetic.h"
#include "conv/Problem/Error.h"

#include <array>
#include <concepts>
#include <memory>
#include <span>

namespace conv {

struct NeedsExactSizes : Error {
  explicit NeedsExactSizes(std::string_view evidence)
      : Error(Status::UnsupportedOp, "takes-any-size: ", evidence,
              "; these kernels need the batch and the image to be constants") {}
};

class Size {
public:
  struct Factor;
  struct Term {
    int64_t coefficient;
    /// In a canonical order, as the terms are.
    std::vector<std::shared_ptr<const Factor>> factors;
  };
  enum class Kind : uint8_t { Symbol, Quotient, Least, Most };

  Size(int64_t constant = 0) : value(constant) {}
  /// The size numbered `number` of a call.
  static Size symbol(int64_t number, int64_t typical, Interval range);
  /// A quotient rounds down, and its divisor must be positive.
  static Size apply(Kind kind, const Size &a, const Size &b);
  static Size sum(const Size &a, const Size &b) {
    return a.formula || b.formula ? addFormulas(a, b) : Size(saturatingAdd(a.value, b.value));
  }
  static Size product(const Size &a, const Size &b) {
    return a.formula || b.formula ? multiplyFormulas(a, b)
                                  : Size(saturatingMultiply(a.value, b.value));
  }
  static Size of(Term term);
  /// One factor, as `apply` gives where it finds nothing simpler.
  static Size unsimplified(Kind kind, const Size &a, const Size &b);

  bool isConstant() const { return !formula; }
  int64_t typical() const { return value; }
  operator int64_t() const { return formula ? refuseToFix() : value; }

  /// A range that holds the value at all sizes.
  Interval bounds() const;
  /// A number that divides the value at all sizes: for a constant, its magnitude.
  int64_t knownDivisor() const;
  int64_t constantTerm() const;
  /// All but the constant one.
  std::span<const Term> terms() const;
  bool isSameAs(const Size &other) const {
    return value == other.value && (formula == other.formula || hash() == other.hash());
  }
  uint64_t hash() const;

  Size &operator+=(const Size &other) { return *this = sum(*this, other); }
  Size &operator*=(const Size &other) { return *this = product(*this, other); }
  Size &operator/=(const Size &other) { return *this = apply(Kind::Quotient, *this, other); }

private:
  struct Formula;
  Size(int64_t constant, std::vector<Term> terms);
  static Size addFormulas(const Size &a, const Size &b);
  static Size multiplyFormulas(const Size &a, const Size &b);
  [[noreturn]] int64_t refuseToFix() const;

  int64_t value;
  std::shared_ptr<const Formula> formula;
};

struct Size::Factor {
  Kind kind;
  /// Of a symbol, the first is its number.
  Size first, second;
  int64_t typical;
  Interval bounds;
  /// Of all the above. It is the factor's identity.
  uint64_t hash;
};

using Sizes = std::vector<Size>;

template <class T>
concept SizeLike = std::same_as<T, Size> || std::integral<T>;
template <class A, class B>
concept SizeOperands = SizeLike<A> && SizeLike<B> && !(std::integral<A> && std::integral<B>);

/// Whether it can be proven that `a <= b` at all sizes.
bool isKnownAtMost(const Size &a, const Size &b);
/// Whether `a <= b`, which must be the same at all sizes.
bool decideAtMost(const Size &a, const Size &b);

inline Size leastOf(const Size &a, const Size &b) { return Size::apply(Size::Kind::Least, a, b); }
inline Size mostOf(const Size &a, const Size &b) { return Size::apply(Size::Kind::Most, a, b); }
inline Size operator-(const Size &a) { return Size::product(a, -1); }

// Templates, since with plain overloads an integer operand would suit the built-in ones as well.
#define CONV_SIZE_FUNCTION(Result, name, body)                                                     \
  template <class A, class B>                                                                      \
    requires SizeOperands<A, B>                                                                    \
  Result name(const A &first, const B &second) {                                                   \
    const Size &a = first, &b = second;                                                            \
    return body;                                                                                   \
  }
CONV_SIZE_FUNCTION(Size, operator+, Size::sum(a, b))
CONV_SIZE_FUNCTION(Size, operator-, Size::sum(a, -b))
CONV_SIZE_FUNCTION(Size, operator*, Size::product(a, b))
CONV_SIZE_FUNCTION(Size, operator/, Size::apply(Size::Kind::Quotient, a, b))
CONV_SIZE_FUNCTION(Size, operator%, a - a / b * b)
CONV_SIZE_FUNCTION(bool, operator==, a.isSameAs(b))
CONV_SIZE_FUNCTION(bool, operator!=, !a.isSameAs(b))
CONV_SIZE_FUNCTION(bool, operator<=, decideAtMost(a, b))
CONV_SIZE_FUNCTION(bool, operator>=, decideAtMost(b, a))
CONV_SIZE_FUNCTION(bool, operator<, !decideAtMost(b, a))
CONV_SIZE_FUNCTION(bool, operator>, !decideAtMost(a, b))
CONV_SIZE_FUNCTION(Size, floorDiv, a / b)
CONV_SIZE_FUNCTION(Size, ceilDiv, (a - 1) / b + 1)
CONV_SIZE_FUNCTION(Size, roundUp, ((a - 1) / b + 1) * b)
#undef CONV_SIZE_FUNCTION

// Reals are for estimates, which go by the typical value.
template <std::floating_point Real> double operator*(const Size &a, Real b) {
  return a.typical() * b;
}
template <std::floating_point Real> double operator*(Real a, const Size &b) {
  return a * b.typical();
}
template <std::floating_point Real> double operator/(Real a, const Size &b) {
  return a / b.typical();
}
template <std::floating_point Real> double operator/(const Size &a, Real b) {
  return a.typical() / b;
}
template <std::floating_point Real> double operator-(const Size &a, Real b) {
  return a.typical() - b;
}

/// For estimates: the pieces that cover `extent`. A formula leaves half of its last piece empty,
/// whatever its typical value is.
inline double expectedPieces(const Size &extent, int64_t piece) {
  return extent.isConstant() ? ceilDiv(extent.typical(), piece)
                             : (extent.typical() + (piece - 1) / 2.0) / piece;
}

/// Whether `size` is the batch of the call, which is often 1 however many pixels there are.
bool isOpenBatch(const Size &size);

Size productOf(const Sizes &factors);
Extents typicalOf(const Sizes &sizes);
inline Sizes sizesOf(const Extents &extents) { return {extents.begin(), extents.end()}; }

/// "64*s0*s1 + 8", where s0 is the first size of the call.
std::ostream &operator<<(std::ostream &stream, const Size &size);

/// The formula as it is stored: see docs/formats.md. Reading refuses words that make none.
Extents wordsOf(const Size &size);
Size sizeOfWords(std::span<const int64_t> words);

/// A closed range.
struct SizeRange {
  Size low, high;

  SizeRange(Size low = 0, Size high = 0) : low(std::move(low)), high(std::move(high)) {}
  SizeRange(Interval range) : low(range.low), high(range.high) {}
  operator Interval() const { return {low, high}; }

  bool isConstant() const { return low.isConstant() && high.isConstant(); }
  Interval bounds() const { return {low.bounds().low, high.bounds().high}; }
  Interval typical() const { return {low.typical(), high.typical()}; }
  /// Whether it is known to lie in [0, extent).
  bool isWithin(const Size &extent) const {
    return isKnownAtMost(0, low) && isKnownAtMost(high + 1, extent);
  }
  SizeRange operator+(const SizeRange &other) const { return {low + other.low, high + other.high}; }
  SizeRange operator*(const Size &factor) const;
};

/// What code assumes of the sizes of a call: that `value` is at most `most`.
struct SizeLimit {
  /// For the message: "the terms of a sum".
  std::string what;
  Size value;
  int64_t most = 0;
};

/// The values of formulas at the sizes of one call. It allocates nothing.
class SizeValues {
public:
  explicit SizeValues(std::span<const int64_t> sizes = {}) : sizes(sizes) {}

  int64_t operator()(const Size &size) const {
    return size.isConstant() ? size.typical() : evaluate(size);
  }
  Extents operator()(const Sizes &list) const;

private:
  int64_t evaluate(const Size &size) const;
  int64_t evaluate(const Size::Factor &factor) const;

  std::span<const int64_t> sizes;
  /// Formulas share many factors.
  mutable std::array<std::pair<uint64_t, int64_t>, 64> remembered{};
};

} // namespace conv
