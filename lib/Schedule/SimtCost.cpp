#include "conv/Schedule/Rates.h"
#include "conv/Schedule/Simt.h"

#include <cmath>

namespace conv {

double SimtSchedule::clocks(const Nest &nest, const Target &target) const {
  const auto &rates = ratesOf(target).simt;
  double products = static_cast<double>(rows.size) * columns.size * reduction.size;
  double issues = threads() * (rates.issuesPerStep + rates.issuesPerLoad * (runsOf(0) + runsOf(1)));
  double sharedBytes = (rows.size * (warpColumns + 1) + columns.size * (warpRows + 1)) *
                       reduction.size * bytesOf(sharedType());
  double multiplying = products / productsPerClock;
  double feeding = issues / rates.issuesPerClock + sharedBytes / rates.sharedBytesPerClock;
  // Plain multiply-adds take the issues that the rest needs, and matrix instructions run beside it.
  double step = fragment.instruction->sums.elements == 1
                    ? multiplying * rates.fmaSlowdown + feeding
                    : overlapped({multiplying * rates.matrixSlowdown, feeding}, rates.matrixNorm);

  double stores = ceilDiv(rows.size * columns.size, output.width);
  double steps = stepsPerTask(nest), perUnit = ceilDiv(tasks(nest).typical(), target.computeUnits);
  double longest = stepsOfLongestTask(nest);
  double busy =
      std::max(perUnit * steps, longest) * step +
      perUnit * (rates.clocksPerTask + stores * rates.issuesPerStore / rates.issuesPerClock);
  double waiting =
      std::max(std::ceil(perUnit / resident) * (steps + 2), longest + 2) *
      (rates.loadLatency / std::max<int64_t>(stages - 1, 1) + rates.serialShare * step);
  return std::hypot(busy, waiting);
}

} // namespace conv
