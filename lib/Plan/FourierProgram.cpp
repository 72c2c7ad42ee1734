// Cooley and Tukey's butterflies, by decimation in time, in radices 2 and 3. Inputs that are zero
// cost nothing, and neither do the mirrored points of a real input.
#include "conv/Plan/Transform.h"

#include <cmath>
#include <numbers>

namespace conv {
namespace {

struct Complex {
  Term re, im;

  Complex operator*(double by) const { return {re * by, im * by}; }
  Complex conjugate() const { return {re, im * -1}; }
  Complex timesI() const { return {im * -1, re}; }
};
using Signal = std::vector<Complex>;

struct Butterflies {
  LinearProgram &program;
  bool isReal;

  Complex add(const Complex &x, const Complex &y) const {
    Term re = program.add(x.re, y.re);
    return {re, program.add(x.im, y.im)};
  }

  /// x * exp(-2 pi i turn / length)
  Complex rotate(const Complex &x, size_t turn, size_t length) const {
    double angle = -2 * std::numbers::pi * turn / length;
    auto exact = [](double value) {
      return std::abs(value - std::round(value)) < 1e-12 ? std::round(value) : value;
    };
    return add(x * exact(std::cos(angle)), x.timesI() * exact(std::sin(angle)));
  }

  Signal combine(const Signal &x) const {
    if (x.size() == 2)
      return {add(x[0], x[1]), add(x[0], x[1] * -1)};
    Complex sum = add(x[1], x[2]), middle = add(x[0], sum * -0.5);
    Complex side = add(x[1], x[2] * -1).timesI() * (std::numbers::sqrt3 / 2);
    return {add(x[0], sum), add(middle, side * -1), add(middle, side)};
  }

  Signal transform(const Signal &x) const {
    size_t length = x.size(), radix = length % 2 == 0 ? 2 : 3, shorter = length / radix;
    if (length == 1)
      return x;
    std::vector<Signal> parts(radix);
    for (size_t i = 0; i < length; ++i)
      parts[i % radix].push_back(x[i]);
    for (Signal &part : parts)
      part = transform(part);

    Signal points(length);
    for (size_t low = 0; low < (isReal ? shorter / 2 + 1 : shorter); ++low) {
      Signal turned;
      for (size_t part = 0; part < radix; ++part)
        turned.push_back(rotate(parts[part][low], part * low, length));
      Signal combined = combine(turned);
      for (size_t high = 0; high < radix; ++high) {
        size_t point = high * shorter + low;
        if (isReal)
          points[(length - point) % length] = combined[high].conjugate();
        points[point] = combined[high];
      }
    }
    return points;
  }
};

LinearProgram fourierProgram(size_t positions, size_t length, bool isReal) {
  LinearProgram program(isReal ? positions : 2 * positions);
  Signal x(length);
  for (size_t i = 0; i < positions; ++i)
    x[i] = isReal ? Complex{{i, 1}, {}} : Complex{{2 * i, 1}, {2 * i + 1, 1}};
  Signal points = Butterflies{program, isReal}.transform(x);
  points.resize(isReal ? length / 2 + 1 : length);
  for (const Complex &point : points)
    program.outputs.insert(program.outputs.end(), {point.re, point.im});
  return program;
}

} // namespace

LinearProgram realFourierProgram(int64_t positions, int64_t length) {
  return fourierProgram(positions, length, /*isReal=*/true);
}

LinearProgram complexFourierProgram(int64_t positions, int64_t length) {
  return fourierProgram(positions, length, /*isReal=*/false);
}

} // namespace conv
