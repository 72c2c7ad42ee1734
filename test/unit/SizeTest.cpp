// Kernels leave out a bounds check on the strength of these proofs.
#include "conv/Problem/Size.h"
#include "Support.h"
#include "conv/Runtime/Executable.h"

#include <functional>
#include <random>

namespace conv {
namespace {

/// A formula, and the same arithmetic on plain numbers.
struct DrawnFormula {
  Size size;
  std::function<int64_t(const Extents &)> at;
};

constexpr std::array<Interval, 3> kSymbolRanges{{{1, 40}, {1, 300}, {7, 300}}};

Size symbolNumbered(int64_t number) { return Size::symbol(number, 20, kSymbolRanges.at(number)); }

DrawnFormula drawFormula(std::mt19937 &source, int depth) {
  int64_t choice = source() % (depth == 0 ? 2 : 9), number = source() % 3;
  int64_t constant = static_cast<int64_t>(source() % 24) - 8, divisor = 1 + source() % 8;
  if (choice == 0)
    return {constant, [=](const Extents &) { return constant; }};
  if (choice == 1)
    return {symbolNumbered(number), [=](const Extents &sizes) { return sizes[number]; }};
  DrawnFormula a = drawFormula(source, depth - 1), b = drawFormula(source, depth - 1);
  auto both = [&](auto combine) {
    return DrawnFormula{combine(a.size, b.size), [=](const Extents &sizes) -> int64_t {
                          return combine(a.at(sizes), b.at(sizes));
                        }};
  };
  switch (choice) {
  case 2:
    return both([](auto x, auto y) { return x + y; });
  case 3:
    return both([](auto x, auto y) { return x - y; });
  case 4:
    return both([](auto x, auto y) { return x * y; });
  case 5:
    return both([=](auto x, auto) { return floorDiv(x, divisor); });
  case 6:
    return both([=](auto x, auto y) { return roundUp(x, divisor) - y; });
  case 7:
    return both(leastOf);
  default:
    return both([](auto x, auto y) { return floorDiv(x, mostOf(y, 1)); });
  }
}

} // namespace

TEST(Size, SimplifyingStoringAndProvingKeepEveryValue) {
  std::mt19937 source(0); // NOLINT(bugprone-random-generator-seed): the draws must repeat.
  for (int draw = 0; draw < 2000; ++draw) {
    auto [size, at] = drawFormula(source, 3);
    Interval bounds = size.bounds();
    ASSERT_TRUE(sizeOfWords(wordsOf(size)) == size) << size;
    ASSERT_EQ(size.typical(), at({20, 20, 20})) << size;
    for (int sample = 0; sample < 16; ++sample) {
      Extents sizes;
      for (auto [low, high] : kSymbolRanges) {
        int64_t between = low + static_cast<int64_t>(source()) % (high - low);
        sizes.push_back(std::array{low, high, low + 1, between}.at(source() % 4));
      }
      int64_t value = at(sizes);
      ASSERT_EQ(SizeValues(sizes)(size), value) << size;
      ASSERT_TRUE(value >= bounds.low && value <= bounds.high) << size << " is " << value;
      ASSERT_EQ(value % std::max<int64_t>(size.knownDivisor(), 1), 0) << size;
    }
  }
}

TEST(Size, WhatDependsOnTheCallIsNeverDecided) {
  Size width = symbolNumbered(1);
  EXPECT_TRUE(width != 20);
  EXPECT_TRUE(roundUp(width, 8) >= width);
  EXPECT_TRUE(refuses([&] { return width < 30; }, "may or may not exceed"));
  EXPECT_TRUE(refuses([&] { return int64_t{width}; }, "s1 is not a constant"));
}

TEST(Size, WordsThatMakeNoFormulaAreRefused) {
  Extents words = wordsOf(ceilDiv(symbolNumbered(0), 3));
  for (words.pop_back(); !words.empty(); words.pop_back())
    EXPECT_TRUE(refuses([&] { return sizeOfWords(words); }, "malformed"));
}

TEST(Size, ReciprocalsDivideExactlyUpToTheLargestIndex) {
  using Kind = KernelArgument::Kind;
  for (auto [kind, bits] : {std::pair(Kind::Reciprocal32, 32), std::pair(Kind::Reciprocal64, 64)})
    for (uint64_t divisor : {1, 2, 3, 7, 56, 641, 65535, 65537, 1 << 30, INT32_MAX - 1}) {
      auto wordOf = [&](Kind wanted) {
        return static_cast<uint64_t>(
            KernelArgument{wanted, Size(divisor)}.wordFor(SizeValues(), {}));
      };
      uint64_t most = (uint64_t{1} << (bits - 1)) - 1, last = most / divisor * divisor;
      __uint128_t reciprocal = wordOf(kind) & (2 * most + 1);
      for (uint64_t n : {uint64_t{0}, divisor - 1, divisor, last - 1, last, most})
        EXPECT_EQ(static_cast<uint64_t>(reciprocal * 2 * n >> bits) >> wordOf(Kind::Shift),
                  n / divisor);
    }
}

} // namespace conv
