// The straight-line programs of the transforms, against the definitions.
#include "conv/Plan/Transform.h"

#include <complex>
#include <gtest/gtest.h>
#include <numbers>
#include <numeric>

namespace conv {

using Reals = std::vector<double>;

static Reals outputsOf(const LinearProgram &program, const Reals &inputs) {
  return program.run(
      inputs, [](double x, double factor, double sum) { return x * factor + sum; },
      std::multiplies{});
}

static Reals irregular(int64_t count, double seed) {
  Reals values(count);
  for (int64_t i = 0; i < count; ++i)
    values[i] = std::sin(seed * (i + 1) * (i + 2));
  return values;
}

TEST(Winograd, DerivedMatricesCorrelateForEveryTileAndFilter) {
  for (int64_t points = 2; points <= kMostWinogradPoints; ++points)
    for (int64_t taps = 1; taps <= points; ++taps) {
      int64_t pixels = points - taps + 1;
      Reals window = irregular(points, 1), filter = irregular(taps, 2);
      Reals products = outputsOf(winogradProgram(Factor::Window, points, points), window);
      std::ranges::transform(products,
                             outputsOf(winogradProgram(Factor::Taps, taps, points), filter),
                             products.begin(), std::multiplies{});
      Reals result =
          outputsOf(winogradProgram(Factor::Pixels, pixels, points).transposed(), products);
      for (int64_t pixel = 0; pixel < pixels; ++pixel)
        EXPECT_NEAR(result[pixel],
                    std::inner_product(filter.begin(), filter.end(), window.begin() + pixel, 0.0),
                    1e-6)
            << "F(" << pixels << ", " << taps << ")";
    }
}

TEST(Fourier, ButterfliesGiveTheDiscreteTransform) {
  for (int64_t length : {8, 12, 16, 18, 24, 32}) {
    Reals signal = irregular(length - 3, 3);
    Reals spectrum = outputsOf(realFourierProgram(length - 3, length), signal);
    ASSERT_EQ(std::ssize(spectrum), length + 2);
    for (int64_t point = 0; point <= length / 2; ++point) {
      std::complex<double> sum;
      for (int64_t i = 0; i < std::ssize(signal); ++i)
        sum += signal[i] * std::polar(1.0, -2 * std::numbers::pi * point * i / length);
      EXPECT_NEAR(spectrum[2 * point], sum.real(), 1e-6) << length;
      EXPECT_NEAR(spectrum[2 * point + 1], sum.imag(), 1e-6) << length;
    }
  }
}

TEST(Fourier, ButterfliesCostFarLessThanADenseMatrix) {
  // A dense complex matrix of 32 by 32 takes 4096 multiply-adds.
  EXPECT_LE(complexFourierProgram(32, 32).operations.size(), 4U * 32 * 5);
  EXPECT_LE(realFourierProgram(32, 32).operations.size(), 2U * 32 * 5);
}

} // namespace conv
