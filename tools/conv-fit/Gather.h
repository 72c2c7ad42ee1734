// Timing configs on the device at hand.
#pragma once

#include "Timings.h"
#include "conv/Runtime/Device.h"

namespace conv::fit {

/// Whether they are the same layer, direction and math.
bool isSameCase(const Case &a, const Case &b);

/// A report tries fewer configs, but of every solver that applies, and checks each one's result.
enum class Purpose : uint8_t { Fit, Report };

/// Times `wanted` for about `seconds`, of which the held-out cases get half. A config that
/// `timings` has already keeps its least time. Calls `save` after each batch. Returns whether every
/// case that was begun was timed.
bool gather(Timings &timings, std::vector<Case> wanted, Device &device, double seconds,
            const std::function<void()> &save, Purpose purpose = Purpose::Fit);

} // namespace conv::fit
