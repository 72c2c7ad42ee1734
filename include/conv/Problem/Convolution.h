// The descriptor of a convolution, and the rules that give its output's shape and type.
#pragma once

#include "conv/Problem/Tensor.h"

namespace conv {

/// An extent known only at run time. The shape rules pass it on and check the rest.
constexpr int64_t kDynamic = std::numeric_limits<int64_t>::min();

/// The largest stride, dilation or pad, and the largest extent, that the shape rules take. Their
/// product fits 64 bits.
constexpr int64_t kMaxWindowValue = int64_t{1} << 21;
constexpr int64_t kMaxExtent = int64_t{1} << 40;

enum class PaddingMode : uint8_t { Explicit, Same, Valid };

/// How the filter moves along one spatial axis.
struct Window {
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t padLow = 0;
  int64_t padHigh = 0;
  /// Extra outputs at the high end, in transposed mode only.
  int64_t outputPad = 0;

  /// The inputs between the first tap and the last, both included.
  int64_t span(int64_t taps) const { return dilation * (taps - 1) + 1; }

  bool operator==(const Window &) const = default;
};

struct Convolution {
  std::vector<Window> windows;
  int64_t groups = 1;
  bool transposed = false;
  PaddingMode paddingMode = PaddingMode::Explicit;
  /// Scales an integer sum into an f32 result.
  float lowpQuant = 1;

  /// One field of the window of each axis.
  Extents along(int64_t Window::*field) const {
    Extents values(windows.size());
    std::ranges::transform(windows, values.begin(), field);
    return values;
  }

  /// The extents of y. Refuses, with the numbers, whatever is not a valid convolution.
  Extents outputExtents(const Extents &x, const Extents &w) const;
  /// The same convolution with `same` or `valid` turned into the pads that they stand for.
  Convolution withExplicitPads(const Extents &x, const Extents &w) const;

  bool operator==(const Convolution &) const = default;
};

/// Whether operands of one type may have a result of the other.
bool givesResult(ElementType operands, ElementType result);
/// Refuses operand and result types that do not go together.
void checkTypes(ElementType first, ElementType second, ElementType result);

/// Writes extents as "8x3x?x?".
std::string describe(const Extents &extents);

} // namespace conv
