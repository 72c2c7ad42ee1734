// Fast correlation of a tile. With m pixels, r taps and a window of m + r - 1 inputs,
//
//   pixels = A^T [(G taps) * (B^T window)]
//
// where * multiplies point by point. Winograd's points are real, and come from evaluating
// polynomials (Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks", 2016).
// Fourier's are the complex roots of unity. In two dimensions each matrix acts along both axes.
//
// The nest of a transform has one or two position axes, which the tensor's view uses, and as many
// point axes, which the spectrum's view uses. Fourier has one more point axis, for the components
// (re, im), or for (-im, re, im): a window sliding over those is the matrix of a complex product.
#pragma once

#include "conv/Plan/LinearProgram.h"
#include "conv/Plan/Nest.h"

#include <array>

namespace conv {

enum class Basis : uint8_t { Winograd, Fourier };
/// Which matrix: B^T, G, or A^T, which alone goes from points to positions.
enum class Factor : uint8_t { Window, Taps, Pixels };

constexpr int64_t kMostWinogradPoints = 8, kLongestFourier = 32;

struct Transform {
  Basis basis = Basis::Winograd;
  Factor factor = Factor::Window;

  /// Refuses a nest whose tile axes no such transform has.
  void check(const Nest &nest) const;
  /// The pass down each column of a tile, and the pass along each row of what that gives. A value
  /// between them has one component or, for Fourier, two. Pixels take them in the other order.
  std::array<LinearProgram, 2> passesOf(const Nest &nest) const;
};

/// From each (re, im) to (-im, re, im).
Terms withThreeComponents(const Terms &pairs);

/// B^T, G or A, on `positions` inputs.
LinearProgram winogradProgram(Factor factor, int64_t positions, int64_t points);
/// The discrete Fourier transform of `positions` real inputs and zeros up to `length`, whose prime
/// factors are 2 and 3. It gives the first length / 2 + 1 points, each as two components.
LinearProgram realFourierProgram(int64_t positions, int64_t length);
/// The same of complex inputs, with all `length` points.
LinearProgram complexFourierProgram(int64_t positions, int64_t length);

} // namespace conv
