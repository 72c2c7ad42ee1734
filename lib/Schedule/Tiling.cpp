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
  return share * ceilDiv(reduction.tiles(), nest.volumeOf(Role::Split));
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

double launchTimeUs(const Nest &nest, const Target &target, double clocks) {
  // What one launch leaves in the workspace for the next is partly still in cache.
  constexpr double kCachedBytes = 24e6, kGpuCachedShare = 0.92, kCpuCachedShare = 0.6;
  // A large workspace on the CPU is apt to be fresh pages.
  constexpr double kCpuUncachedShare = 2, kInterleavedShare = 3, kMemoryNorm = 3;
  auto weighedBytes = [&](const View &view) {
    double bytes = footprint(nest, view);
    if (view.address.buffer != kWorkspaceBuffer)
      return bytes;
    if (target.isGpu())
      return bytes < kCachedBytes ? bytes * kGpuCachedShare : bytes;
    return bytes * (bytes < kCachedBytes ? kCpuCachedShare : kCpuUncachedShare);
  };
  // Phases that share a line of the output each bring it in, and write it out.
  std::optional<AxisId> nearest = contiguousAxis(nest, nest.output);
  bool interleaves = nearest && nest[*nearest].role == Role::Phase;
  double bytes = weighedBytes(nest.output) * (interleaves ? kInterleavedShare : 1);
  for (const View &input : nest.inputs)
    bytes += weighedBytes(input);
  double memoryUs = bytes / target.memoryBytesPerUs, computeUs = clocks / target.clocksPerUs;
  // The rates are those of a multiprocessor with twice the lanes of AMD's compute unit, and this
  // estimate has to stand beside those for MIOpen's kernels, which were measured.
  constexpr double kAmdSlowdown = 2;
  return nest.volumeOf(Role::Repeat) * (target.isAmd() ? kAmdSlowdown : 1) *
         (target.launchUs + overlapped({memoryUs, computeUs}, kMemoryNorm));
}

} // namespace conv
