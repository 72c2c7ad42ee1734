#include "conv/Schedule/Tiling.h"

#include "conv/Schedule/Rates.h"

#include <cmath>

namespace conv {

Size Tiling::tasks(const Nest &nest) const {
  return productOf({nest.volumeOf(Role::Batch), nest.volumeOf(Role::Phase),
                    nest.volumeOf(Role::Split), rows.tiles(), columns.tiles()});
}

double Tiling::stepsPerTask(const Nest &nest) const {
  double share = 1;
  for (const Axis &axis : nest.axes)
    if (axis.limit) {
      Interval taps = nest.rangeOf(*axis.limit);
      share *= (std::max<int64_t>(taps.low, 0) + taps.high) / (2.0 * axis.extent);
    }
  return share * stepsOfLongestTask(nest);
}

bool isContiguousAlongSide(const Nest &nest, size_t input) {
  std::optional<AxisId> nearest;
  const View &view = nest.inputs[input];
  auto distance = [&](AxisId axis) {
    return std::pair(std::abs(view.strideOf(axis).typical()), -nest[axis].extent.typical());
  };
  for (Role role : {Role::Reduction, input == 0 ? Role::Row : Role::Column})
    for (AxisId axis : nest.axesOf(role))
      if (view.strideOf(axis) != 0 && nest[axis].extent != 1 &&
          (!nearest || distance(axis) < distance(*nearest)))
        nearest = axis;
  return nearest && nest[*nearest].role != Role::Reduction;
}

double overlapped(std::initializer_list<double> times, double norm) {
  double sum = 0;
  for (double time : times)
    sum += std::pow(time, norm);
  return std::pow(sum, 1 / norm);
}

/// The bytes of `view`, weighed by how far away they are likely to be.
static double weighedBytes(const Nest &nest, const View &view, const Target &target) {
  constexpr double kCachedBytes = 24e6;
  double bytes = footprint(nest, view);
  if (target.isGpu() || view.address.buffer != kWorkspaceBuffer)
    return bytes;
  const auto &rates = ratesOf(target).cpuLaunch;
  return bytes * (bytes < kCachedBytes ? rates.cachedShare : rates.uncachedShare);
}

namespace {
/// What a launch's kind and size do to its overhead, to its time for memory, and to all its work.
struct LaunchShares {
  double overhead = 1, memory = 1, work = 1;
};
} // namespace

static LaunchShares sharesOnGpu(const Nest &nest, double bytes, const Target &target) {
  constexpr double kCachedBytes = 30e6;
  const auto &rates = ratesOf(target).gpuLaunch;
  double memory = bytes < kCachedBytes ? rates.cachedShare : 1;
  if (nest.inputs.size() > 1 || nest.volumeOf(Role::Point) > 1)
    return {.memory = memory};
  if (nest.volumeOf(Role::Reduction) != 1)
    return {rates.sumOverheadShare, memory, rates.sumSlowdown};
  return {rates.copyOverheadShare, memory, rates.copySlowdown};
}

double launchTimeUs(const Nest &nest, const Target &target, Clocks clocks) {
  std::optional<AxisId> nearest = contiguousAxis(nest, nest.output);
  bool interleaves = nearest && nest[*nearest].role == Role::Phase;
  auto timeUs = [&](const auto &rates) {
    double bytes =
        weighedBytes(nest, nest.output, target) * (interleaves ? rates.interleavedShare : 1);
    for (const View &input : nest.inputs)
      bytes += weighedBytes(nest, input, target);
    LaunchShares shares = target.isGpu() ? sharesOnGpu(nest, bytes, target) : LaunchShares();
    double memoryUs = bytes / target.memoryBytesPerUs * rates.memorySlowdown * shares.memory;
    return nest.volumeOf(Role::Repeat) * rates.slowdown *
           (target.launchUs * rates.overheadSlowdown * shares.overhead +
            clocks.ramp / target.clocksPerUs +
            shares.work *
                overlapped({memoryUs, clocks.busy / target.clocksPerUs}, rates.memoryNorm));
  };
  return target.isGpu() ? timeUs(ratesOf(target).gpuLaunch) : timeUs(ratesOf(target).cpuLaunch);
}

} // namespace conv
