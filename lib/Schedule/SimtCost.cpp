#include "conv/Schedule/Rates.h"
#include "conv/Schedule/Simt.h"

#include <cmath>

namespace conv {

/// A thread's instructions in one step, beside those that multiply.
static double feedingIssues(const SimtSchedule &schedule, const Target &target) {
  const auto &rates = ratesOf(target).simt;
  double issues = rates.issuesPerStep;
  for (size_t input : {0, 1}) {
    const SimtOperand &operand = schedule.operands.at(input);
    // Transposing takes an instruction for each word of 16-bit elements, and two for one of bytes.
    double permutes = operand.stack > 1 ? operand.width / 2.0 : 0;
    issues += schedule.runsOf(input) * (rates.issuesPerLoad + permutes);
  }
  return issues;
}

/// The bytes of shared memory that a block writes and reads in one step.
static double sharedTraffic(const SimtSchedule &schedule) {
  const MatrixInstruction &instruction = *schedule.fragment.instruction;
  // Both halves of a wave may each need the whole of an operand.
  int64_t repeats = instruction.engine == Engine::Mfma
                        ? instruction.lanes * instruction.operands[0].elements /
                              (instruction.sides[0] * instruction.depth)
                        : 1;
  return (schedule.rows.size * (repeats * schedule.warpColumns + 1) +
          schedule.columns.size * (repeats * schedule.warpRows + 1)) *
         schedule.reduction.size * bytesOf(schedule.sharedType());
}

/// The bytes that a step fetches beside its own, where a tile's lines are shorter than the cache's.
static double unusedBytes(const SimtSchedule &schedule, const Nest &nest, const Target &target) {
  double unused = 0;
  for (size_t input : {0, 1}) {
    bool isAlongSide = schedule.operands.at(input).readsAlongSide;
    const TiledWalk &along = isAlongSide ? schedule.sideOf(input) : schedule.reduction;
    const TiledWalk &across = isAlongSide ? schedule.reduction : schedule.sideOf(input);
    int64_t bytes = bytesOf(nest.inputs[input].type);
    int64_t fetched = std::min(target.family->fetchBytes, along.length().typical() * bytes);
    unused += across.size * std::max<int64_t>(fetched - along.size * bytes, 0);
  }
  return unused;
}

double SimtSchedule::clocks(const Nest &nest, const Target &target) const {
  const auto &rates = ratesOf(target).simt;
  double products = static_cast<double>(rows.size) * columns.size * reduction.size;
  double multiplying = products / productsPerClock;
  double feeding = threads() * feedingIssues(*this, target) / rates.issuesPerClock +
                   sharedTraffic(*this) / rates.sharedBytesPerClock +
                   unusedBytes(*this, nest, target) / rates.fetchedBytesPerClock;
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
