#include "conv/Plan/Transform.h"

#include "conv/Plan/LongSpectra.h"
#include "conv/Problem/Error.h"

namespace conv {

/// The extents of the axes of `role`. A tile of one axis has a second of extent 1.
static std::array<int64_t, 2> tileExtents(const Nest &nest, Role role) {
  std::vector<AxisId> axes = nest.axesOf(role);
  return {nest[axes[0]].extent,
          nest.axesOf(Role::Position).size() > 1 ? nest[axes[1]].extent : Size(1)};
}

static bool isSmooth(int64_t length) {
  for (int64_t prime : {2, 3})
    while (length > 0 && length % prime == 0)
      length /= prime;
  return length == 1;
}

void Transform::check(const Nest &nest) const {
  bool isFourier = basis == Basis::Fourier;
  size_t rank = nest.axesOf(Role::Position).size();
  std::vector<AxisId> pointAxes = nest.axesOf(Role::Point);
  if (rank < 1 || rank > 2 || pointAxes.size() != rank + (isFourier ? 1 : 0))
    refuse("has ", rank, " position axes and ", pointAxes.size(), " point axes");
  if (isInteger(nest.inputs[0].type) || isInteger(nest.output.type))
    refuse("transforms no integers");
  int64_t components = nest[pointAxes.back()].extent;
  if (isFourier && components != 2 && (components != 3 || factor == Factor::Pixels))
    refuse("cannot have ", components, " components");
  std::array positions = tileExtents(nest, Role::Position), points = tileExtents(nest, Role::Point);
  if (int64_t length = isFourier ? longLengthOf(nest) : 0; length >= positions[0])
    return;
  if (isFourier)
    points[0] = 2 * (std::min(points[0], kLongestFourier) - 1);
  for (size_t axis : {0, 1}) {
    int64_t count = points.at(axis);
    bool exists =
        isFourier ? count <= kLongestFourier && isSmooth(count) : count <= kMostWinogradPoints;
    if (!exists || positions.at(axis) > count)
      refuse("cannot take ", positions.at(axis), " positions to ", count, " points");
  }
}

/// Correlation conjugates the taps. They also carry the weights of the inverse transform, in which
/// a point stands for its mirror image too, so that the pixels' program is a plain transpose.
static void weighTaps(std::array<LinearProgram, 2> &passes, int64_t firstLength) {
  Terms &half = passes[0].outputs, &whole = passes[1].outputs;
  for (size_t i = 0; i < half.size(); ++i)
    half[i] = half[i] * ((i < 2 || i + 2 >= half.size() ? 2.0 : 4.0) / firstLength / whole.size());
  for (size_t imaginary = 1; imaginary < whole.size(); imaginary += 2)
    whole[imaginary] = whole[imaginary] * -1;
}

Terms withThreeComponents(const Terms &pairs) {
  Terms triples;
  for (size_t i = 0; i < pairs.size(); i += 2)
    triples.insert(triples.end(), {pairs[i + 1] * -1, pairs[i], pairs[i + 1]});
  return triples;
}

std::array<LinearProgram, 2> Transform::passesOf(const Nest &nest) const {
  std::array positions = tileExtents(nest, Role::Position), points = tileExtents(nest, Role::Point);
  std::array<LinearProgram, 2> passes;
  if (basis == Basis::Winograd) {
    passes = {winogradProgram(factor, positions[0], points[0]),
              winogradProgram(factor, positions[1], points[1])};
  } else {
    int64_t length = 2 * (points[0] - 1);
    passes = {realFourierProgram(positions[0], length),
              complexFourierProgram(positions[1], points[1])};
    if (factor == Factor::Taps)
      weighTaps(passes, length);
    if (nest[nest.axesOf(Role::Point).back()].extent == 3)
      passes[1].outputs = withThreeComponents(passes[1].outputs);
  }
  if (factor == Factor::Pixels)
    passes = {passes[0].transposed(), passes[1].transposed()};
  return passes;
}

} // namespace conv
