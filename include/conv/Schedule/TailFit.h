// Whether the emitter of a convolution's launch can run a tail, and how it then shares out the
// sums.
#pragma once

#include "conv/Schedule/MapSchedule.h"

namespace conv {

struct TailFit {
  /// Why it cannot, or nothing.
  std::string objection;
  /// The parts that the emitter makes of each sum. It numbers them by the last dimension of a sum's
  /// view, whose axis it sets.
  int64_t units = 1;
  /// Axes that the sums run along but the emitter does not merge: each point makes further parts.
  std::vector<AxisId> unmerged;
  /// What it spends on each element beside the region.
  double instructions = 0;
};

/// `plane` is a view of the sums with no parts. The launch's tail has the kinds of its sums
/// already, but not their views.
TailFit fitTail(const PlannedLaunch &planned, const View &plane, const Target &target);

/// The time of a launch whose prologue or tail takes so many more `instructions`.
double timeWithUs(const PlannedLaunch &planned, double instructions, const Target &target);

} // namespace conv
