// The time of any step of a plan.
#pragma once

#include "conv/Schedule/Tiling.h"

#include <functional>

namespace conv {

/// Gives microseconds, for the step's target under any rates.
using StepCost = std::function<double(const Target &)>;

/// Works out the schedule of `step` as its emitter will.
StepCost costOf(const Step &step, const Target &target);

} // namespace conv
