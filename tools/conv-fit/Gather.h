// Timing configs on the device at hand.
#pragma once

#include "Timings.h"
#include "conv/Runtime/Device.h"

namespace conv::fit {

/// Times those of `wanted` that `timings` lacks, for about `seconds`, of which the held-out cases
/// get half. Calls `save` after each batch. Returns whether every case that was begun was timed.
bool gather(Timings &timings, std::vector<Case> wanted, Device &device, double seconds,
            const std::function<void()> &save);

} // namespace conv::fit
