// Building formulas in their canonical form, and evaluating them.
#include "conv/Problem/Size.h"

#include <numeric>

namespace conv {

struct Size::Formula {
  int64_t constant;
  std::vector<Term> terms;
  uint64_t hash;
};

static uint64_t mixedHash(uint64_t hash, uint64_t word) {
  hash = (hash ^ (hash >> 29) ^ word) * 0x9e3779b97f4a7c15 + 1;
  hash = (hash ^ (hash >> 32)) * 0xd6e8feb86659fd93;
  return hash ^ (hash >> 31);
}

/// Selection builds the same few formulas for each of a thousand candidates.
template <class Make>
static Size recalled(char operation, const Size &a, const Size &b, const Make &make) {
  constexpr size_t kEntries = 1024;
  thread_local std::vector<std::pair<uint64_t, Size>> recent(kEntries);
  uint64_t key = mixedHash(mixedHash(operation, a.hash()), b.hash());
  auto &entry = recent[key % kEntries];
  if (entry.first != key)
    entry = {key, make()};
  return entry.second;
}

static uint64_t hashOfFactor(const std::shared_ptr<const Size::Factor> &factor) {
  return factor->hash;
}

static bool comesBefore(const Size::Term &a, const Size::Term &b) {
  return std::ranges::lexicographical_compare(a.factors, b.factors, {}, hashOfFactor, hashOfFactor);
}

Size::Size(int64_t constant, std::vector<Term> terms) : value(constant) {
  std::ranges::sort(terms, comesBefore);
  std::vector<Term> merged;
  for (Term &term : terms)
    if (!merged.empty() && !comesBefore(merged.back(), term))
      merged.back().coefficient = saturatingAdd(merged.back().coefficient, term.coefficient);
    else
      merged.push_back(std::move(term));
  std::erase_if(merged, [](const Term &term) { return term.coefficient == 0; });

  uint64_t hash = mixedHash(1, constant);
  for (const Term &term : merged) {
    int64_t typical = term.coefficient;
    hash = mixedHash(hash, term.coefficient);
    for (const auto &factor : term.factors) {
      typical = saturatingMultiply(typical, factor->typical);
      hash = mixedHash(hash, factor->hash);
    }
    value = saturatingAdd(value, typical);
  }
  if (!merged.empty())
    formula = std::make_shared<const Formula>(Formula{constant, std::move(merged), hash});
}

Size Size::of(Term term) {
  if (term.factors.empty())
    return term.coefficient;
  std::ranges::sort(term.factors, {}, hashOfFactor);
  return {0, std::vector{std::move(term)}};
}

int64_t Size::constantTerm() const { return formula ? formula->constant : value; }

std::span<const Size::Term> Size::terms() const {
  return formula ? formula->terms : std::span<const Term>();
}

uint64_t Size::hash() const { return formula ? formula->hash : mixedHash(1, value); }

int64_t Size::knownDivisor() const {
  int64_t divisor = std::abs(constantTerm());
  for (const Term &term : terms())
    divisor = std::gcd(divisor, term.coefficient);
  return divisor;
}

int64_t Size::refuseToFix() const { throw NeedsExactSizes(concat(*this, " is not a constant")); }

Size Size::addFormulas(const Size &a, const Size &b) {
  if (a == 0 || b == 0)
    return a == 0 ? b : a;
  return recalled('+', a, b, [&] {
    std::vector<Term> terms(a.terms().begin(), a.terms().end());
    terms.insert(terms.end(), b.terms().begin(), b.terms().end());
    return Size(saturatingAdd(a.constantTerm(), b.constantTerm()), std::move(terms));
  });
}

static std::vector<Size::Term> termsOfProduct(const Size &a, const Size &b) {
  using Term = Size::Term;
  std::vector<Term> terms;
  for (const Term &left : a.terms()) {
    terms.push_back({saturatingMultiply(left.coefficient, b.constantTerm()), left.factors});
    for (const Term &right : b.terms()) {
      Term &both =
          terms.emplace_back(Term{saturatingMultiply(left.coefficient, right.coefficient)});
      std::ranges::merge(left.factors, right.factors, std::back_inserter(both.factors), {},
                         hashOfFactor, hashOfFactor);
    }
  }
  for (const Term &right : b.terms())
    terms.push_back({saturatingMultiply(right.coefficient, a.constantTerm()), right.factors});
  return terms;
}

Size Size::multiplyFormulas(const Size &a, const Size &b) {
  if (a == 1 || b == 1)
    return a == 1 ? b : a;
  return recalled('*', a, b, [&] {
    return Size(saturatingMultiply(a.constantTerm(), b.constantTerm()), termsOfProduct(a, b));
  });
}

static int64_t applyToNumbers(Size::Kind kind, int64_t a, int64_t b) {
  if (kind == Size::Kind::Quotient)
    return floorDiv(a, std::max<int64_t>(b, 1));
  return kind == Size::Kind::Least ? std::min(a, b) : std::max(a, b);
}

static Size sizeOfFactor(Size::Factor factor) {
  if (factor.bounds.low == factor.bounds.high)
    return factor.bounds.low;
  factor.hash = mixedHash(mixedHash(static_cast<uint64_t>(factor.kind) + 2, factor.first.hash()),
                          factor.second.hash());
  for (int64_t word : {factor.typical, factor.bounds.low, factor.bounds.high})
    factor.hash = mixedHash(factor.hash, word);
  return Size::of({1, {std::make_shared<const Size::Factor>(std::move(factor))}});
}

Size Size::symbol(int64_t number, int64_t typical, Interval range) {
  return sizeOfFactor({Kind::Symbol, number, 0, typical, range});
}

/// Each of the three functions is monotonic in both operands, so its extremes lie at the corners.
Size Size::unsimplified(Kind kind, const Size &a, const Size &b) {
  Interval left = a.bounds(), right = b.bounds();
  auto [low, high] = std::minmax(
      {applyToNumbers(kind, left.low, right.low), applyToNumbers(kind, left.low, right.high),
       applyToNumbers(kind, left.high, right.low), applyToNumbers(kind, left.high, right.high)});
  return sizeOfFactor({kind, a, b, applyToNumbers(kind, a.typical(), b.typical()), {low, high}});
}

/// Whole multiples of the divisor leave the quotient, so that equal quotients look alike.
static Size quotientByConstant(const Size &dividend, int64_t divisor) {
  Size whole = floorDiv(dividend.constantTerm(), divisor);
  for (const Size::Term &term : dividend.terms())
    if (term.coefficient % divisor == 0)
      whole += Size::of({term.coefficient / divisor, term.factors});
  Size rest = dividend - whole * divisor;
  if (rest.isConstant())
    return whole;
  int64_t common = std::gcd((rest - rest.constantTerm()).knownDivisor(), divisor);
  return whole + (common > 1 ? rest / common / (divisor / common)
                             : Size::unsimplified(Size::Kind::Quotient, rest, divisor));
}

static Size applyToFormulas(Size::Kind kind, const Size &a, const Size &b) {
  using Kind = Size::Kind;
  if (kind == Kind::Quotient) {
    if (b.isConstant())
      return quotientByConstant(a, std::max<int64_t>(b.typical(), 1));
    return a == b ? Size(1) : Size::unsimplified(kind, a, b);
  }
  if (isKnownAtMost(a, b))
    return kind == Kind::Least ? a : b;
  if (isKnownAtMost(b, a))
    return kind == Kind::Least ? b : a;
  return a.hash() < b.hash() ? Size::unsimplified(kind, a, b) : Size::unsimplified(kind, b, a);
}

Size Size::apply(Kind kind, const Size &a, const Size &b) {
  if (a.isConstant() && b.isConstant())
    return applyToNumbers(kind, a.value, b.value);
  return recalled(static_cast<char>(kind), a, b, [&] { return applyToFormulas(kind, a, b); });
}

bool isOpenBatch(const Size &size) {
  return !size.isConstant() && size == Size::symbol(0, size.typical(), size.bounds());
}

Size productOf(const Sizes &factors) {
  Size result = 1;
  for (const Size &factor : factors)
    result *= factor;
  return result;
}

Extents typicalOf(const Sizes &sizes) {
  Extents values(sizes.size());
  std::ranges::transform(sizes, values.begin(), &Size::typical);
  return values;
}

std::ostream &operator<<(std::ostream &stream, const Size &size) {
  constexpr std::array kNames{"s", "floordiv", "min", "max"};
  std::string_view plus;
  for (const Size::Term &term : size.terms()) {
    std::vector<std::string> factors;
    if (term.coefficient != 1)
      factors.push_back(concat(term.coefficient));
    for (const auto &factor : term.factors)
      factors.push_back(concat(kNames.at(static_cast<size_t>(factor->kind)),
                               factor->kind == Size::Kind::Symbol
                                   ? concat(factor->first)
                                   : concat('(', factor->first, ", ", factor->second, ')')));
    stream << plus << join(factors, "*");
    plus = " + ";
  }
  return plus.empty() || size.constantTerm() != 0 ? stream << plus << size.constantTerm() : stream;
}

Extents SizeValues::operator()(const Sizes &list) const {
  Extents values(list.size());
  std::ranges::transform(list, values.begin(), [&](const Size &size) { return (*this)(size); });
  return values;
}

int64_t SizeValues::evaluate(const Size &size) const {
  int64_t sum = size.constantTerm();
  for (const Size::Term &term : size.terms()) {
    int64_t part = term.coefficient;
    for (const auto &factor : term.factors)
      part = saturatingMultiply(part, evaluate(*factor));
    sum = saturatingAdd(sum, part);
  }
  return sum;
}

int64_t SizeValues::evaluate(const Size::Factor &factor) const {
  if (factor.kind == Size::Kind::Symbol) {
    auto number = static_cast<size_t>(factor.first.typical());
    if (number >= sizes.size())
      refuse("the code needs size ", number, " of its call, which gives ", sizes.size());
    return sizes[number];
  }
  auto &entry = remembered.at(factor.hash % remembered.size());
  if (entry.first != factor.hash)
    entry = {factor.hash,
             applyToNumbers(factor.kind, (*this)(factor.first), (*this)(factor.second))};
  return entry.second;
}

} // namespace conv
