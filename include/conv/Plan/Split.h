// Sharing a long reduction out over the device, in a fixed order and without atomics.
#pragma once

#include "conv/Plan/Plan.h"

namespace conv {

/// Makes `producer` write `parts` unrounded partial sums to memory, and returns the nest
/// that adds them up and finishes the result. If `gather` is given, it is the copy that reads what
/// `producer` wrote, and it takes the addition on; that buffer must be the plan's last.
Nest splitReduction(Plan &plan, Nest &producer, const Size &parts,
                    const std::optional<Nest> &gather);

} // namespace conv
