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

double launchTimeUs(const Nest &nest, const Target &target, double clocks) {
  // What one launch leaves in the workspace for the next is mostly still in cache.
  constexpr double kCachedBytes = 24e6, kCacheSpeedUp = 1.6;
  auto weighedBytes = [&](const View &view) {
    double bytes = footprint(nest, view);
    bool isCached = view.address.buffer == kWorkspaceBuffer && bytes < kCachedBytes;
    return isCached ? bytes / kCacheSpeedUp : bytes;
  };
  double bytes = weighedBytes(nest.output);
  for (const View &input : nest.inputs)
    bytes += weighedBytes(input);
  double memoryUs = bytes / target.memoryBytesPerUs, computeUs = clocks / target.clocksPerUs;
  // The two overlap, but not perfectly when they are about equal.
  return nest.volumeOf(Role::Repeat) *
         (target.launchUs + std::cbrt(std::pow(memoryUs, 3) + std::pow(computeUs, 3)));
}

} // namespace conv
