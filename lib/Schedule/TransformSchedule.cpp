#include "conv/Schedule/TransformSchedule.h"

#include "conv/Schedule/Rates.h"

#include <cmath>

namespace conv {

static const View &tensorOf(const Nest &nest, const Transform &transform) {
  return transform.factor == Factor::Pixels ? nest.output : nest.inputs[0];
}

TransformSchedule::TransformSchedule(const Nest &nest, const Transform &transform,
                                     const Target &target)
    : tiles(Walk::through(nest, nest.axesOf(Role::Batch),
                          transform.factor == Factor::Pixels ? nest.inputs[0] : nest.output)),
      rows(nest[nest.axesOf(Role::Point).front()].extent),
      components(transform.basis == Basis::Fourier ? 2 : 1) {
  constexpr int64_t kMostInRegisters = 64, kSharedBytes = 48 << 10, kTasksPerThread = 16;
  std::vector<AxisId> positions = nest.axesOf(Role::Position);
  columns = positions.size() > 1 ? nest[positions[1]].extent : Size(1);
  isInRegisters = nest.volumeOf(Role::Point) <= kMostInRegisters || columns == 1;
  // An odd pitch, and an odd multiple of the rows that a warp spans, keep the banks apart.
  rowPitch = (columns * components) | 1;
  tilePitch = rows * rowPitch;
  if (!target.isGpu()) {
    lanes = tiles.axes.empty() ? 1 : target.lanes;
    if (lanes > 1)
      tiles.padInnerTo(lanes);
    tilesPerBlock =
        ceilDiv(tiles.length().typical() / lanes, kTasksPerThread * target.computeUnits);
  } else if (isInRegisters) {
    tilesPerBlock = threads = 128;
  } else {
    tilesPerBlock = 16 * (tilePitch + 4) * bytesOf(ElementType::F32) <= kSharedBytes ? 16 : 8;
    tilePitch = (ceilDiv(tilePitch, 32 / tilesPerBlock) | 1) * (32 / tilesPerBlock);
    threads = roundUp(tilesPerBlock * rows, 32);
    const View &tensor = tensorOf(nest, transform);
    threadsFollowColumns =
        tiles.axes.empty() || std::abs(tensor.strideOf(positions[1]).typical()) <
                                  std::abs(tensor.strideOf(tiles.inner()).typical());
  }
}

int64_t TransformSchedule::localBytes(const Target &target) const {
  return isInRegisters
             ? 0
             : tilePitch * (target.isGpu() ? tilesPerBlock : lanes) * bytesOf(ElementType::F32);
}

double TransformSchedule::clocks(const Nest &nest, const Transform &transform,
                                 const Target &target) const {
  double positions = nest.volumeOf(Role::Position), points = nest.volumeOf(Role::Point);
  double operations = points * (1 + std::log2(points)) * (components == 1 ? 0.8 : 1);
  double between = isInRegisters ? 0 : 2.0 * tilePitch;
  int64_t stride = tiles.axes.empty()
                       ? 1
                       : std::abs(tensorOf(nest, transform).strideOf(tiles.inner()).typical());
  if (!target.isGpu()) {
    const auto &rates = ratesOf(target).cpuTransform;
    double perPosition = stride == 1 ? rates.clocksPerVector : rates.clocksPerLane * lanes;
    return ceilDiv(tiles.length().typical() / lanes, target.computeUnits) *
           (rates.clocksPerOperation * operations + rates.clocksPerKeptValue * between +
            rates.clocksPerPoint * points + perPosition * positions) *
           (components == 1 ? 1 : rates.fourierSlowdown);
  }
  const auto &rates = ratesOf(target).gpuTransform;
  double issues = operations + between + rates.issuesPerAccess * (positions + points);
  double linesPerWarp = threadsFollowColumns ? 2 : std::min<double>(stride, 32);
  double lines =
      (positions * linesPerWarp + points * (isInRegisters ? 1 : 32.0 / tilesPerBlock)) / 32;
  return rates.loadLatency + ceilDiv(blocks().typical(), target.computeUnits) * tilesPerBlock *
                                 std::hypot(issues / rates.issuesPerClock, lines) *
                                 (components == 1 ? rates.winogradSlowdown : rates.fourierSlowdown);
}

} // namespace conv
