// The classes of a layer's sizes, and the typical size of each.
#include "conv/JIT/AnySizes.h"

#include <cmath>

namespace conv {

/// The elements of an image tensor for each pixel of the call's sizes, at large sizes.
static double elementsPerPixel(const Problem &problem, Operand image) {
  if (problem.direction == Direction::BackwardBias)
    return problem.y.extents[1];
  double strides = product(problem.conv.along(&Window::stride));
  return problem[image].extents[1] * (image == Operand::X       ? 1
                                      : problem.conv.transposed ? strides
                                                                : 1 / strides);
}

// The best schedule depends on how many tiles each compute unit gets, until there are plenty. So
// the classes are equal steps, on a scale of ratios, from a part of a tile to plenty.
void GeneralSource::cutIntoClasses() {
  struct Ladder {
    double firstElementsPerUnit, ratio;
    int steps;
  };
  constexpr Ladder kGpuLadder{1 << 10, 4, 6}, kCpuLadder{1 << 13, 8, 4};
  constexpr double kWideElements = 4e9, kMostTypicalElements = 2e8;
  const Ladder &ladder = options.target.isGpu() ? kGpuLadder : kCpuLadder;
  Operand tiled = problem.direction == Direction::BackwardData ? Operand::X : Operand::Y;
  double larger =
      std::max(elementsPerPixel(problem, Operand::X), elementsPerPixel(problem, Operand::Y));
  double most =
      ladder.firstElementsPerUnit * options.target.computeUnits / elementsPerPixel(problem, tiled);
  for (int step = 1; step <= ladder.steps; ++step, most *= ladder.ratio)
    pixels.emplace_back(std::min(most / std::sqrt(ladder.ratio), kMostTypicalElements / larger),
                        step < ladder.steps ? most : kMaxExtent);
  pixels.emplace_back(kWideElements / larger, kMaxExtent);
}

SizeClass GeneralSource::classOf(std::span<const int64_t> sizes) const {
  if (sizes.size() != ranges.size())
    refuse("the executable takes ", ranges.size(), " sizes, not ", sizes.size(),
           sizes.empty() ? "; run it with convRunSized" : "");
  SizeClass found;
  int64_t count = 1;
  for (size_t i = sizes.size(); i-- > 0;) {
    auto [low, high] = ranges[i];
    if (sizes[i] < low || sizes[i] > high)
      refuse("the sizes ", join(sizes, "x"), " are outside the executable's range: ",
             i == 0 ? "the batch" : concat("spatial extent ", i), " must be ",
             low == high ? concat(low) : concat("from ", low, " to ", high));
    count = saturatingMultiply(count, sizes[i]);
    int64_t period = low == high ? 1 : paddingPeriodOf(problem, i);
    found.remainders = found.remainders * period + sizes[i] % period;
  }
  while (count > (found.number == 0 ? 0 : pixels[found.number - 1].second) &&
         found.number < std::ssize(pixels))
    ++found.number;
  return found;
}

std::optional<SizeClass> GeneralSource::classAfter(SizeClass tried) const {
  if (tried.number == 0 || tried.number == std::ssize(pixels))
    return std::nullopt;
  return SizeClass{tried.number + 1, tried.remainders};
}

std::vector<SizeClass> GeneralSource::allClasses() const {
  constexpr int64_t kMostRemainders = 16;
  int64_t remainders = 1, fewestPixels = 1;
  for (size_t i = 0; i < ranges.size(); ++i) {
    remainders *= ranges[i].low == ranges[i].high ? 1 : paddingPeriodOf(problem, i);
    fewestPixels = saturatingMultiply(fewestPixels, std::max<int64_t>(ranges[i].low, 1));
  }
  if (remainders > kMostRemainders)
    refuse("'same' padding takes ", remainders,
           " forms at these strides, and a file holds at most ", kMostRemainders,
           "; give the pads as numbers");
  std::vector<SizeClass> classes;
  for (int64_t number = 0; number <= std::ssize(pixels); ++number)
    if (number == 0 ? ranges[0].low == 0
                    : ranges[0].high > 0 && pixels[number - 1].second >= fewestPixels)
      for (int64_t remainder = 0; remainder < remainders; ++remainder)
        classes.push_back({number, remainder});
  return classes;
}

// Nothing is known of the image's shape, so the arguments share the pixels equally.
Extents GeneralSource::typicalSizesOf(SizeClass sizes) const {
  constexpr int64_t kFewestOutputs = 4;
  double left = pixels[std::max<int64_t>(sizes.number, 1) - 1].first, open = 0;
  for (auto [low, high] : ranges) {
    left /= low == high ? std::max<int64_t>(low, 1) : 1;
    open += low == high ? 0 : 1;
  }
  Extents typical(ranges.size());
  for (size_t step = 1; step <= ranges.size(); ++step) {
    // The batch goes last, and takes what is left.
    size_t i = step % ranges.size();
    typical[i] = ranges[i].low;
    if (ranges[i].low == ranges[i].high)
      continue;
    bool isStrided = i > 0 && i <= problem.conv.windows.size() && !problem.conv.transposed;
    int64_t stride = isStrided ? problem.conv.windows[i - 1].stride : 1;
    int64_t least = i == 0 ? 2 : ranges[i].low + (kFewestOutputs - 1) * stride;
    int64_t period = paddingPeriodOf(problem, i);
    int64_t even = std::max<int64_t>(std::llround(std::pow(left, 1 / open--)), least);
    typical[i] = roundUp(even, period) + sizes.remainders % period;
    sizes.remainders /= period;
    left /= typical[i];
  }
  if (sizes.number == 0)
    typical[0] = 0;
  return typical;
}

} // namespace conv
