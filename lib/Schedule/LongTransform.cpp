#include "conv/Schedule/LongTransform.h"

#include "conv/Plan/LongSpectra.h"
#include "conv/Schedule/Rates.h"
#include "conv/Schedule/TransformSchedule.h"

#include <cmath>

namespace conv {

LongTransformSchedule::LongTransformSchedule(const Nest &nest, const Target &target)
    : tiles(Walk::through(nest, nest.axesOf(Role::Batch), nest.output)), length(longLengthOf(nest)),
      radices(radicesOf(length)), lanes(target.lanes) {
  // The passes after the first have a multiple of 17 lines.
  constexpr int64_t kMostLines = 16 * kFirstPoints;
  if (target.isGpu())
    threads = roundUp(std::min(linesOf(radices.size() - 1), kMostLines), target.family->waveSize);
}

int64_t LongTransformSchedule::longestOn(const Target &target) {
  // A position takes a little over half a complex value.
  constexpr double kBytesPerPosition = 4.6;
  int64_t length = kLongestLongFourier;
  while (target.isGpu() && length * kBytesPerPosition > target.family->sharedBytes)
    length /= 2;
  return length;
}

int64_t LongTransformSchedule::spanOf(size_t pass) const {
  return product(Extents(radices.begin() + static_cast<ptrdiff_t>(pass) + 1, radices.end()));
}

int64_t LongTransformSchedule::linesOf(size_t pass) const {
  return (pass == 0 ? length : longPointsOf(length)) / radices[pass];
}

int64_t LongTransformSchedule::planeValues() const {
  return roundUp(linesOf(radices.size() - 1), lanes) * (radices.back() + 1);
}

double LongTransformSchedule::clocks(const Nest &nest, const Target &target) const {
  constexpr double kOperationsPerTurn = 4;
  double passes = radices.size(), values = 2.0 * longPointsOf(length);
  double operations = values * (1.5 * std::log2(length) + kOperationsPerTurn * (passes - 1));
  double kept = 2 * values * (passes - 1),
         perUnit = ceilDiv(tiles.length().typical(), target.computeUnits);
  double accesses = 1.0 * nest.volumeOf(Role::Position) + 1.0 * nest.volumeOf(Role::Point);
  if (!target.isGpu()) {
    const auto &rates = ratesOf(target).cpuTransform;
    double vectors = rates.clocksPerOperation * operations + rates.clocksPerKeptValue * kept +
                     rates.clocksPerVector * accesses;
    // A tile that outgrows the second-level cache waits for the third in each pass.
    constexpr double kCachedBytes = 1 << 20;
    return perUnit * (vectors / lanes + rates.clocksPerLane * values) *
           std::hypot(1, localBytes() / (localBytes() + kCachedBytes));
  }
  const auto &rates = ratesOf(target).gpuTransform;
  double issues = operations + kept + rates.issuesPerAccess * accesses;
  // The loads of one block overlap the passes of the others that share its multiprocessor.
  double resident =
      std::min<double>({perUnit, 1.0 * target.family->sharedBytes / localBytes(), 640.0 / threads});
  return rates.loadLatency +
         perUnit * (issues / rates.issuesPerClock + rates.loadLatency / std::max(resident, 1.0));
}

double transformClocks(const Nest &nest, const Transform &transform, const Target &target) {
  if (longLengthOf(nest) > 0)
    return LongTransformSchedule(nest, target).clocks(nest, target);
  return TransformSchedule(nest, transform, target).clocks(nest, transform, target);
}

} // namespace conv
