// What the sizes and the factors of one call come to.
#include "conv/Problem/Convolution.h"
#include "conv/Runtime/Executable.h"

#include <bit>
#include <cmath>
#include <iomanip>

namespace conv {

int64_t KernelArgument::wordFor(const SizeValues &valueOf, std::span<const double> factors) const {
  int64_t number = valueOf(value);
  if (kind == Kind::Value)
    return number;
  if (kind == Kind::RealFactor)
    return std::bit_cast<int32_t>(static_cast<float>(factors[number]));
  if (kind == Kind::WholeFactor)
    return static_cast<int64_t>(factors[number]);
  // Granlund and Montgomery's rounded-up reciprocal, for dividends that leave the top bit clear.
  auto divisor = static_cast<uint64_t>(std::max<int64_t>(number, 1));
  auto shift = static_cast<int>(std::bit_width(divisor - 1));
  if (kind == Kind::Shift)
    return shift;
  __uint128_t scale = __uint128_t{1} << (shift + (kind == Kind::Reciprocal32 ? 31 : 63));
  return static_cast<int64_t>((scale + divisor - 1) / divisor);
}

static bool isInRange(int64_t size, Interval range) {
  return size >= range.low && size <= range.high;
}

/// Past this many pixels, a formula might saturate.
static bool isSane(std::span<const int64_t> sizes) {
  int64_t pixels = 1;
  for (int64_t size : sizes)
    pixels = saturatingMultiply(pixels, std::max<int64_t>(size, 1));
  return pixels <= kMaxExtent;
}

static const SizeLimit *firstBrokenLimit(const Executable &executable, const SizeValues &valueOf) {
  auto isBroken = [&](const SizeLimit &limit) { return valueOf(limit.value) > limit.most; };
  if (auto found = std::ranges::find_if(executable.limits, isBroken);
      found != executable.limits.end())
    return &*found;
  for (const Launch &launch : executable.launches)
    if (auto found = std::ranges::find_if(launch.limits, isBroken); found != launch.limits.end())
      return &*found;
  return nullptr;
}

bool Executable::takes(std::span<const int64_t> sizes) const {
  return std::ranges::equal(sizes, sizeRanges, isInRange) &&
         (!hasSizes() || (isSane(sizes) && !firstBrokenLimit(*this, SizeValues(sizes))));
}

template <class... Parts>
[[noreturn]] static void refuseSizes(std::span<const int64_t> sizes, const Parts &...why) {
  refuse("the sizes ", join(sizes, "x"), " are outside the executable's range: ", why...);
}

void checkSizesWithin(std::span<const int64_t> sizes, std::span<const Interval> ranges) {
  if (sizes.size() != ranges.size())
    refuse("the executable takes ", ranges.size(), " sizes, not ", sizes.size(),
           sizes.empty() ? "; run it with convRunSized" : "");
  for (size_t i = 0; i < sizes.size(); ++i)
    if (auto [low, high] = ranges[i]; !isInRange(sizes[i], ranges[i]))
      refuseSizes(sizes, i == 0 ? "the batch" : concat("spatial extent ", i), " must be ",
                  low == high ? concat(low) : concat("from ", low, " to ", high));
  if (!isSane(sizes))
    refuseSizes(sizes, "their product must be at most ", kMaxExtent);
}

void Executable::checkSizes(std::span<const int64_t> sizes) const {
  if (takes(sizes))
    return;
  checkSizesWithin(sizes, sizeRanges);
  SizeValues valueOf(sizes);
  if (const SizeLimit *limit = firstBrokenLimit(*this, valueOf))
    refuseSizes(sizes, limit->what, " would be ", valueOf(limit->value), ", past the limit of ",
                limit->most);
}

Executable Executable::at(std::span<const int64_t> sizes) const {
  SizeValues valueOf(sizes);
  auto fix = [&](Size &size) { size = valueOf(size); };
  Executable exact = *this;
  for (Tensor &parameter : exact.parameters)
    parameter = parameter.at(valueOf);
  fix(exact.workspaceBytes);
  for (Launch &launch : exact.launches) {
    fix(launch.blocks);
    for (KernelArgument &argument : launch.arguments)
      fix(argument.value);
    for (TensorMap &map : launch.maps) {
      fix(map.offset);
      for (Sizes *list : {&map.extents, &map.strides, &map.upperCorner})
        std::ranges::for_each(*list, fix);
    }
    launch.limits.clear();
  }
  exact.command = commandFor({sizes});
  exact.sizeRanges.clear();
  exact.limits.clear();
  exact.variants.clear();
  return exact;
}

// Of two values for one flag, the driver takes the later.
std::string Executable::commandFor(const CallValues &values) const {
  constexpr std::array kSpatialFlags{" --in_d ", " --in_h ", " --in_w "};
  std::string line = command;
  if (line.empty())
    return line;
  for (size_t i = 0; i < values.sizes.size(); ++i)
    line +=
        concat(i == 0 ? " -n " : kSpatialFlags.at(i + 3 - values.sizes.size()), values.sizes[i]);
  if (!values.factors.empty() && !factors.empty())
    line += concat(std::setprecision(17), " --alpha ", values.factors[0], " --beta ",
                   values.factors[1]);
  return line;
}

void Executable::checkFactors(std::span<const double> given) const {
  double alpha = given[0], beta = given[1];
  if (factors.empty() && (alpha != 1 || beta != 0))
    refuse("the executable takes no alpha or beta, since it was compiled without them");
  if (!factors.empty() && (beta == 0) != (factors[1] == 0))
    refuse("beta is ", beta, ", but the executable was compiled ",
           beta == 0 ? "to read its result" : "not to read its result");
  bool isWhole = !results.empty() && isInteger(parameters[results.front()].type);
  for (double factor : given)
    if (!std::isfinite(static_cast<float>(factor)) ||
        (isWhole && (factor != std::trunc(factor) || std::abs(factor) > INT32_MAX)))
      refuse("alpha and beta are ", alpha, " and ", beta, ", but must be ",
             isWhole ? "whole numbers that fit an i32" : "finite in f32");
}

} // namespace conv
