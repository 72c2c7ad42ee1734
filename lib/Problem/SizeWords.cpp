// A formula as a list of integers, for executables and for IR.
#include "conv/Problem/Size.h"

namespace conv {

static void appendWords(Extents &words, const Size &size) {
  words.insert(words.end(), {size.constantTerm(), std::ssize(size.terms())});
  for (const Size::Term &term : size.terms()) {
    words.insert(words.end(), {term.coefficient, std::ssize(term.factors)});
    for (const auto &factor : term.factors) {
      words.push_back(static_cast<int64_t>(factor->kind));
      if (factor->kind == Size::Kind::Symbol) {
        words.insert(words.end(),
                     {factor->first, factor->typical, factor->bounds.low, factor->bounds.high});
      } else {
        appendWords(words, factor->first);
        appendWords(words, factor->second);
      }
    }
  }
}

Extents wordsOf(const Size &size) {
  Extents words;
  appendWords(words, size);
  return words;
}

namespace {

class FormulaReader {
public:
  explicit FormulaReader(std::span<const int64_t> words) : words(words) {}

  Size readAll() {
    Size size = readSize(0);
    expect(words.empty());
    return size;
  }

private:
  /// Proofs take time that grows with the power of these.
  static constexpr int64_t kDeepest = 24, kMostFactors = 10;

  static void expect(bool holds) {
    if (!holds)
      refuse("a formula of sizes is malformed");
  }

  int64_t take(int64_t least = -kSaturated, int64_t most = kSaturated) {
    expect(!words.empty() && words.front() >= least && words.front() <= most);
    int64_t word = words.front();
    words = words.subspan(1);
    return word;
  }

  Size readSize(int64_t depth) {
    expect(depth < kDeepest);
    Size sum = take();
    for (int64_t terms = take(0); terms > 0; --terms) {
      Size::Term term{take()};
      for (int64_t factors = take(1, kMostFactors); factors > 0; --factors)
        term.factors.push_back(readFactor(depth));
      sum += Size::of(term);
    }
    return sum;
  }

  std::shared_ptr<const Size::Factor> readFactor(int64_t depth) {
    auto kind = static_cast<Size::Kind>(take(0, static_cast<int64_t>(Size::Kind::Most)));
    Size factor;
    if (kind == Size::Kind::Symbol) {
      int64_t number = take(0), typical = take(0), low = take(0, typical), high = take(typical);
      factor = Size::symbol(number, typical, {low, high});
    } else {
      Size first = readSize(depth + 1), second = readSize(depth + 1);
      factor = Size::unsimplified(kind, first, second);
    }
    expect(!factor.isConstant());
    return factor.terms().front().factors.front();
  }

  std::span<const int64_t> words;
};

} // namespace

Size sizeOfWords(std::span<const int64_t> words) { return FormulaReader(words).readAll(); }

} // namespace conv
