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

static int64_t typicalWithin(int64_t limit) { return limit / 8 * 5; }

int64_t GeneralSource::roomyExtent(size_t number) const {
  constexpr int64_t kFewestOutputs = 4;
  bool isStrided = number <= problem.conv.windows.size() && !problem.conv.transposed;
  int64_t stride = isStrided ? problem.conv.windows[number - 1].stride : 1;
  return ranges[number].low + (kFewestOutputs - 1) * stride;
}

std::vector<GeneralSource::Step> GeneralSource::stepsByWidth() const {
  constexpr int64_t kNarrowImage = 32, kLongFilter = 7;
  size_t last = ranges.size() - 1;
  if (!options.target.isGpu() || ranges[last].low == ranges[last].high ||
      paddingPeriodOf(problem, last) != 1)
    return {};
  std::vector<Step> special;
  // Much of what a long filter meets in a narrow image is padding, which a kernel need not walk.
  if (problem.direction != Direction::BackwardBias && problem.w.extents[1] == 1 &&
      problem.w.extents[0] == problem.conv.groups && problem.w.extents.back() >= kLongFilter &&
      roomyExtent(last) <= typicalWithin(kNarrowImage))
    special.push_back({.widthLimit = kNarrowImage});
  // Where pixels are contiguous, a GPU moves them 16 bytes at a time only if every row is aligned.
  auto hasRowsOfPixels = [](const Tensor &image) {
    return image.rank() > 2 && image.strides.back() == 1 && image.strides[1] != 1;
  };
  if (hasRowsOfPixels(problem.x) || hasRowsOfPixels(problem.y))
    special.push_back({.widthMultiple = kFullAlignment / bytesOf(problem.inputType())});
  return special;
}

// The best schedule depends on how many tiles each compute unit gets, until there are plenty. So
// the classes are equal steps, on a scale of ratios, from a part of a tile to plenty.
void GeneralSource::cutIntoClasses() {
  struct Ladder {
    double firstElementsPerUnit, ratio;
    int steps;
  };
  // Each class by width takes one of a layer's six variants from the ladder.
  constexpr std::array kGpuLadders{Ladder{1 << 10, 4, 5}, Ladder{1 << 10, 6, 4},
                                   Ladder{1 << 11, 10, 3}};
  constexpr Ladder kCpuLadder{1 << 13, 8, 4};
  constexpr double kWideElements = 4e9, kMostTypicalElements = 2e8;
  std::vector<Step> special = stepsByWidth();
  const Ladder &ladder = options.target.isGpu() ? kGpuLadders.at(special.size()) : kCpuLadder;
  Operand tiled = problem.direction == Direction::BackwardData ? Operand::X : Operand::Y;
  double larger =
      std::max(elementsPerPixel(problem, Operand::X), elementsPerPixel(problem, Operand::Y));
  auto affordable = [&](double pixels) {
    return static_cast<int64_t>(std::min(pixels, kMostTypicalElements / larger));
  };
  double most =
      ladder.firstElementsPerUnit * options.target.computeUnits / elementsPerPixel(problem, tiled);
  steps.clear();
  for (int step = 1; step < ladder.steps; ++step, most *= ladder.ratio)
    steps.push_back({affordable(most / std::sqrt(ladder.ratio)), static_cast<int64_t>(most)});
  // The last step has no end, so its typical size lies further up.
  for (const Step &step : special)
    steps.push_back({affordable(most), kMaxExtent, step.widthMultiple, step.widthLimit});
  steps.push_back({affordable(most), kMaxExtent});
  steps.push_back({static_cast<int64_t>(kWideElements / larger), kMaxExtent});
}

void GeneralSource::fix(size_t number) {
  ranges[number] = {sample[number], sample[number]};
  cutIntoClasses();
}

SizeClass GeneralSource::classOf(std::span<const int64_t> sizes) const {
  checkSizesWithin(sizes, ranges);
  SizeClass found;
  int64_t count = 1;
  for (size_t i = sizes.size(); i-- > 0;) {
    auto [low, high] = ranges[i];
    count = saturatingMultiply(count, sizes[i]);
    int64_t period = low == high ? 1 : paddingPeriodOf(problem, i);
    found.remainders = found.remainders * period + sizes[i] % period;
  }
  auto holds = [&](const Step &step) {
    return count <= step.mostPixels && sizes.back() % step.widthMultiple == 0 &&
           sizes.back() <= step.widthLimit;
  };
  found.number = count == 0 ? 0 : std::ranges::find_if(steps, holds) - steps.begin() + 1;
  return found;
}

std::optional<SizeClass> GeneralSource::classAfter(SizeClass tried) const {
  if (tried.number == 0 || tried.number == std::ssize(steps))
    return std::nullopt;
  return SizeClass{tried.number + 1, tried.remainders};
}

Extents GeneralSource::classEnds() const {
  Extents ends;
  for (const Step &step : steps)
    if (step.mostPixels < kMaxExtent)
      ends.push_back(step.mostPixels);
  return ends;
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
  for (int64_t number = 0; number <= std::ssize(steps); ++number)
    if (number == 0 ? ranges[0].low == 0
                    : ranges[0].high > 0 && steps[number - 1].mostPixels >= fewestPixels)
      for (int64_t remainder = 0; remainder < remainders; ++remainder)
        classes.push_back({number, remainder});
  return classes;
}

// Nothing is known of the image's shape, so the arguments share the pixels equally, but for a lone
// spatial axis, which takes the share of two.
Extents GeneralSource::typicalSizesOf(SizeClass sizes) const {
  double left = stepOf(sizes).typicalPixels, open = 0;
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
    int64_t least = i == 0 ? 2 : roomyExtent(i);
    int64_t period = paddingPeriodOf(problem, i);
    double share = i > 0 && ranges.size() == 2 ? 2 / (open + 1) : 1 / open;
    --open;
    int64_t even = std::max<int64_t>(std::llround(std::pow(left, share)), least);
    int64_t multiple = i + 1 == ranges.size() ? stepOf(sizes).widthMultiple : 1;
    // An image that is narrow is seldom tall.
    if (i > 0)
      even = std::min(even, std::max(typicalWithin(stepOf(sizes).widthLimit), least));
    typical[i] = roundUp(even, period * multiple) + sizes.remainders % period;
    sizes.remainders /= period;
    left /= typical[i];
  }
  if (sizes.number == 0)
    typical[0] = 0;
  return typical;
}

} // namespace conv
