// How long a Hopper schedule takes. The rates were fitted to timings on an H100.
#include "conv/Schedule/Hopper.h"

#include <cmath>

namespace conv {

/// The clocks of one step on the tensor cores. Narrow tiles wait for shared memory instead.
static double multiplyClocks(const HopperSchedule &schedule) {
  double columns = schedule.columns.size;
  double instructions = static_cast<double>(schedule.rows.size) / kWgmmaRows * schedule.taps() *
                        schedule.reduction.size / kWgmmaDepth;
  return instructions * std::max(columns / 2, 1.15 * (16 + columns / 4));
}

static double loadClocks(const HopperSchedule &schedule) {
  constexpr double kBytesPerClock = 40, kClocksPerLine = 2, kClocksPerBox = 30;
  double streaming = 0, issuing = 0;
  for (const HopperOperand &operand : schedule.operands) {
    if (operand.isKept)
      continue;
    streaming +=
        operand.loadedLines() * std::max(operand.lineBytes() / kBytesPerClock, kClocksPerLine);
    issuing += kClocksPerBox * operand.loadedLines() / operand.boxLines;
  }
  return std::max(streaming, issuing);
}

static double storeClocks(const HopperSchedule &schedule, const Nest &nest) {
  constexpr double kBytesPerClock = 40, kClocksPerTile = 400;
  double sums = static_cast<double>(schedule.rows.size) * schedule.columns.size;
  int64_t width = runWidth(nest, nest.output, schedule.columns, schedule.stagesOutput ? 8 : 2);
  double perSum = std::max(bytesOf(nest.output.type) / kBytesPerClock, 0.15 / width);
  bool fillsSectors = schedule.stagesOutput || bytesOf(nest.output.type) == 4;
  return kClocksPerTile + sums * perSum * (fillsSectors ? 1 : 2);
}

double HopperSchedule::clocks(const Nest &nest, const Target &target) const {
  constexpr double kLoadLatency = 1200, kClocksPerStep = 40;
  double perUnit = ceilDiv(tasks(nest), target.computeUnits);
  double together = std::min<double>(perUnit, resident);
  double multiplying = multiplyClocks(*this) + kClocksPerStep / together;
  double waiting = kLoadLatency / ((stages - 1) * together);
  double step = std::pow(
      std::pow(multiplying, 6) + std::pow(loadClocks(*this), 6) + std::pow(waiting, 6), 1.0 / 6);
  double main = stepsPerTask(nest) * step, store = storeClocks(*this, nest);
  // A second block multiplies while the first stores.
  double task = together > 1 ? std::hypot(main, store) : main + store;
  return kLoadLatency + perUnit * task + (together > 1 ? store : 0);
}

} // namespace conv
