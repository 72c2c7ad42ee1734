// The 8-bit floats of the Open Compute Project. e5m2 is the high byte of an f16. e4m3 has no
// infinity, and spends its largest exponent on numbers too, but for the one NaN of each sign.
#pragma once

#include "conv/Problem/ElementType.h"

namespace conv {

struct Float8Format {
  int fractionBits, bias;
  double largest;

  constexpr double smallestNormal() const { return 2.0 / (1 << bias); }
};

constexpr Float8Format formatOf(ElementType type) {
  return rowOf(type).encoding == Encoding::E4M3 ? Float8Format{3, 7, 448}
                                                : Float8Format{2, 15, 57344};
}

/// A NaN in both formats.
constexpr int kFloat8Nan = 0x7f;

/// NVIDIA's tensor cores keep about 14 bits of a sum of fp8 products. So they may add this many,
/// and then that sum is added to the rest in f32.
constexpr int64_t kLongestFloat8Chain = 128;

} // namespace conv
