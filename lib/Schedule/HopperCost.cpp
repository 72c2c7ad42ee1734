// How long a Hopper schedule takes. The rates were fitted to timings on an H100.
#include "conv/Schedule/Hopper.h"

#include <cmath>

namespace conv {

/// The clocks of one step on the tensor cores. Narrow tiles wait for shared memory instead, which
/// they share with TMA's writes.
static double multiplyClocks(const HopperSchedule &schedule) {
  constexpr double kClocksPerSharedRead = 0.8, kClocksPerSharedWrite = 0.49;
  double columns = schedule.columns.size, written = 0;
  double instructions = static_cast<double>(schedule.rows.size) / kWgmmaRows * schedule.taps() *
                        schedule.reduction.size / kWgmmaDepth;
  for (const HopperOperand &operand : schedule.operands)
    written += operand.isKept ? 0 : operand.loadedLines() * operand.lineBytes() / 128.0;
  return std::max(instructions * columns / 2,
                  instructions * kClocksPerSharedRead * (16 + columns / 4) +
                      written * kClocksPerSharedWrite);
}

static double loadClocks(const HopperSchedule &schedule) {
  constexpr double kLoadedBytesPerClock = 103, kClocksPerLine = 1.25, kClocksPerBox = 87.8;
  constexpr double kClocksPerIm2colLine = 2.59, kStraddlingSlowdown = 2.95;
  double streaming = 0, issuing = 0;
  for (const HopperOperand &operand : schedule.operands) {
    if (operand.isKept)
      continue;
    bool straddlesSectors = std::ranges::any_of(operand.load.map.strides,
                                                [](int64_t bytes) { return bytes % 32 != 0; });
    double perLine = operand.load.map.lowerCorner.empty() ? kClocksPerLine : kClocksPerIm2colLine;
    streaming += operand.loadedLines() * (straddlesSectors ? kStraddlingSlowdown : 1) *
                 std::max(operand.lineBytes() / kLoadedBytesPerClock, perLine);
    issuing += kClocksPerBox * operand.loadedLines() / operand.boxLines;
  }
  return std::max(streaming, issuing);
}

static double storeClocks(const HopperSchedule &schedule, const Nest &nest) {
  constexpr double kStoredBytesPerClock = 28.2, kClocksPerTile = 84.1, kClocksPerStore = 0.14;
  constexpr double kClocksPerUnstagedSum = 0.22, kNarrowSlowdown = 1.72, kScatterSlowdown = 3;
  const View &output = nest.output;
  int64_t width = runWidth(nest, output, schedule.columns, schedule.stagesOutput ? 8 : 2);
  double perSum = std::max(bytesOf(output.type) / kStoredBytesPerClock, kClocksPerStore / width);
  if (bytesOf(output.type) == 2 && !schedule.stagesOutput)
    perSum = std::max(perSum, kClocksPerUnstagedSum);
  if (bytesOf(output.type) == 2 && width < 8)
    perSum *= kNarrowSlowdown;
  if (output.strideOf(schedule.columns.inner()) != 1 && output.strideOf(schedule.rows.inner()) != 1)
    perSum *= kScatterSlowdown;
  return kClocksPerTile + schedule.rows.size * schedule.columns.size * perSum;
}

double HopperSchedule::clocks(const Nest &nest, const Target &target) const {
  constexpr double kFirstLoadClocks = 841, kRingClocks = 1250, kClocksPerStep = 19.6;
  constexpr double kStepNorm = 2.86;
  double perUnit = ceilDiv(tasks(nest), target.computeUnits);
  double together = std::min<double>(perUnit, resident);
  double step = overlapped({multiplyClocks(*this) + kClocksPerStep / together, loadClocks(*this),
                            kRingClocks / ((stages - 1) * together)},
                           kStepNorm);
  double store = storeClocks(*this, nest);
  double task = stepsPerTask(nest) * step + store;
  double longestTask = ceilDiv(reduction.tiles(), nest.volumeOf(Role::Split)) * step + store;
  return kFirstLoadClocks + std::max(perUnit * task, longestTask);
}

} // namespace conv
