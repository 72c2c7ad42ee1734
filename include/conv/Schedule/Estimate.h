// The time of any launch of a plan.
#pragma once

#include "conv/Schedule/Tiling.h"

#include <functional>

namespace conv {

/// Gives microseconds, for the launch's target under any rates.
using LaunchCost = std::function<double(const Target &)>;

/// Works out the schedule of `planned` as its emitter will.
LaunchCost costOf(const PlannedLaunch &planned, const Target &target);

} // namespace conv
