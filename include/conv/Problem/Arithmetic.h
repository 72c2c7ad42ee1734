// Integer arithmetic on extents and offsets.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

namespace conv {

using Extents = std::vector<int64_t>;

/// Division of any `value` by a positive `divisor`.
constexpr int64_t floorDiv(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}
constexpr int64_t ceilDiv(int64_t value, int64_t divisor) { return -floorDiv(-value, divisor); }
constexpr int64_t roundUp(int64_t value, int64_t step) { return ceilDiv(value, step) * step; }

/// Saturating arithmetic stops here, so that two saturated values can still be added.
constexpr int64_t kSaturated = std::numeric_limits<int64_t>::max() / 2;

constexpr int64_t saturatingAdd(int64_t a, int64_t b) {
  return std::clamp(a + b, -kSaturated, kSaturated);
}

constexpr int64_t saturatingMultiply(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result))
    return (a < 0) == (b < 0) ? kSaturated : -kSaturated;
  return std::clamp(result, -kSaturated, kSaturated);
}

inline int64_t product(const Extents &factors) {
  int64_t result = 1;
  for (int64_t factor : factors)
    result = saturatingMultiply(result, factor);
  return result;
}

/// The size of the fewest equal pieces, none above `most`, that cover `extent`.
constexpr int64_t evenPiece(int64_t extent, int64_t most) {
  return ceilDiv(extent, ceilDiv(extent, most));
}

/// A closed range of integers.
struct Interval {
  int64_t low = 0;
  int64_t high = 0;

  bool isWithin(int64_t extent) const { return low >= 0 && high < extent; }
  Interval operator+(Interval other) const {
    return {saturatingAdd(low, other.low), saturatingAdd(high, other.high)};
  }
  Interval operator*(int64_t factor) const {
    int64_t a = saturatingMultiply(low, factor), b = saturatingMultiply(high, factor);
    return {std::min(a, b), std::max(a, b)};
  }
};

} // namespace conv
