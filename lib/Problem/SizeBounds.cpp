// What can be proven of a formula at all sizes. A proof that is missed costs a bounds check.
#include "conv/Problem/Size.h"

#include <map>
#include <numeric>

namespace conv {

/// Counts each factor from its lowest value, so that h * w - w is seen not to be negative.
static Interval boundsByTerms(const Size &size) {
  struct Monomial {
    int64_t coefficient = 0, most = 1;
  };
  std::map<std::vector<uint64_t>, Monomial> shifted;
  for (const Size::Term &term : size.terms())
    for (uint64_t kept = 0; kept < uint64_t{1} << term.factors.size(); ++kept) {
      std::vector<uint64_t> key;
      Monomial part{term.coefficient};
      for (size_t i = 0; i < term.factors.size(); ++i) {
        auto [low, high] = term.factors[i]->bounds;
        if ((kept >> i & 1) != 0) {
          key.push_back(term.factors[i]->hash);
          part.most = saturatingMultiply(part.most, saturatingAdd(high, -low));
        } else {
          part.coefficient = saturatingMultiply(part.coefficient, low);
        }
      }
      // A bound that has saturated must not cancel against another.
      if (std::abs(part.coefficient) > kSaturated / 1024)
        return {-kSaturated, kSaturated};
      Monomial &sum = shifted[key];
      sum = {saturatingAdd(sum.coefficient, part.coefficient), part.most};
    }
  Interval sum{size.constantTerm(), size.constantTerm()};
  for (const auto &[key, part] : shifted)
    sum = sum + Interval{key.empty() ? 1 : 0, part.most} * part.coefficient;
  return sum;
}

/// Also looks into one factor that is a term of its own, and into `depth` more after it.
static Interval boundsOf(const Size &size, int depth) {
  Interval plain = boundsByTerms(size);
  auto opens = [](const Size::Term &term) {
    const Size::Factor &factor = *term.factors.front();
    return term.factors.size() == 1 && factor.kind != Size::Kind::Symbol &&
           (factor.kind != Size::Kind::Quotient || factor.second.isConstant());
  };
  // The outermost goes first, so that what it holds can cancel against the other terms.
  auto nesting = [&](const Size::Term &term) {
    const Size::Factor &factor = *term.factors.front();
    return opens(term) ? 1 + std::ranges::count_if(factor.first.terms(), opens) +
                             std::ranges::count_if(factor.second.terms(), opens)
                       : 0;
  };
  std::span<const Size::Term> terms = size.terms();
  auto term = std::ranges::max_element(terms, {}, nesting);
  if (depth == 0 || terms.size() < 2 || !opens(*term))
    return plain;

  const Size::Factor &factor = *term->factors.front();
  int64_t times = term->coefficient;
  Size rest = size - Size::of(*term);
  Interval opened;
  if (factor.kind == Size::Kind::Quotient) {
    // divisor * floor(a / divisor) is a, less a remainder.
    int64_t divisor = factor.second, common = std::gcd(times, divisor), scale = divisor / common;
    Interval scaled = boundsOf(rest * scale + factor.first * (times / common), depth - 1) +
                      Interval{1 - divisor, 0} * (times / common);
    constexpr int64_t kUnbounded = kSaturated / 2;
    opened = {scaled.low < -kUnbounded ? -kSaturated : ceilDiv(scaled.low, scale),
              scaled.high > kUnbounded ? kSaturated : floorDiv(scaled.high, scale)};
  } else {
    Interval a = boundsOf(rest + factor.first * times, depth - 1);
    Interval b = boundsOf(rest + factor.second * times, depth - 1);
    opened = (factor.kind == Size::Kind::Least) == (times > 0)
                 ? Interval{std::min(a.low, b.low), std::min(a.high, b.high)}
                 : Interval{std::max(a.low, b.low), std::max(a.high, b.high)};
  }
  return {std::max(plain.low, opened.low), std::min(plain.high, opened.high)};
}

Interval Size::bounds() const {
  constexpr int kDeepest = 4;
  if (isConstant())
    return {value, value};
  // The same few proofs are asked for again and again.
  thread_local std::array<std::pair<uint64_t, Interval>, 256> recent{};
  auto &entry = recent.at(hash() % recent.size());
  if (entry.first != hash())
    entry = {hash(), boundsOf(*this, kDeepest)};
  return entry.second;
}

bool isKnownAtMost(const Size &a, const Size &b) {
  return a.typical() <= b.typical() &&
         ((a.isConstant() && b.isConstant()) || (b - a).bounds().low >= 0);
}

bool decideAtMost(const Size &a, const Size &b) {
  if (isKnownAtMost(a, b))
    return true;
  if ((a.isConstant() && b.isConstant()) || isKnownAtMost(b + 1, a))
    return false;
  throw NeedsExactSizes(concat(a, " may or may not exceed ", b));
}

SizeRange SizeRange::operator*(const Size &factor) const {
  Size a = low * factor, b = high * factor;
  if (!factor.isConstant() || !isConstant()) {
    if (isKnownAtMost(0, factor))
      return {a, b};
    if (isKnownAtMost(factor, 0))
      return {b, a};
  }
  return {leastOf(a, b), mostOf(a, b)};
}

} // namespace conv
