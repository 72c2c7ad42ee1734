#include "conv/Schedule/Tiling.h"

#include <cmath>

namespace conv {

int64_t Tiling::tasks(const Nest &nest) const {
  return product({nest.volumeOf(Role::Batch), nest.volumeOf(Role::Phase),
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
    return std::pair(std::abs(view.strideOf(axis)), -nest[axis].extent);
  };
  for (Role role : {Role::Reduction, input == 0 ? Role::Row : Role::Column})
    for (AxisId axis : nest.axesOf(role))
      if (view.strideOf(axis) != 0 && nest[axis].extent > 1 &&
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

double launchTimeUs(const Nest &nest, const Target &target, Clocks clocks) {
  // On the CPU a small workspace is partly still in cache, and a large one is apt to be fresh
  // pages.
  constexpr double kCachedBytes = 24e6, kCachedShare = 0.6, kUncachedShare = 2;
  constexpr double kInterleavedShare = 3, kMemoryNorm = 3;
  auto weighedBytes = [&](const View &view) {
    double bytes = footprint(nest, view);
    if (target.isGpu() || view.address.buffer != kWorkspaceBuffer)
      return bytes;
    return bytes * (bytes < kCachedBytes ? kCachedShare : kUncachedShare);
  };
  // Phases that share a line of the output each bring it in, and write it out.
  std::optional<AxisId> nearest = contiguousAxis(nest, nest.output);
  bool interleaves = nearest && nest[*nearest].role == Role::Phase;
  double bytes = weighedBytes(nest.output) * (interleaves ? kInterleavedShare : 1);
  for (const View &input : nest.inputs)
    bytes += weighedBytes(input);
  double memoryUs = bytes / target.memoryBytesPerUs, computeUs = clocks.busy / target.clocksPerUs;
  // The rates are those of a multiprocessor with twice the lanes of AMD's compute unit, and this
  // estimate has to stand beside those for MIOpen's kernels, which were measured.
  constexpr double kAmdSlowdown = 2;
  return nest.volumeOf(Role::Repeat) * (target.isAmd() ? kAmdSlowdown : 1) *
         (target.launchUs + clocks.ramp / target.clocksPerUs +
          overlapped({memoryUs, computeUs}, kMemoryNorm));
}

} // namespace conv
