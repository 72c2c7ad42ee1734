// Moving the rates until the model chooses well among the timed configs.
#pragma once

#include "Replay.h"

namespace conv::fit {

/// Depends on the timings, the formulas and the starting rates alone. Gives three digits.
Rates fitRates(std::span<const Replay> replays);

} // namespace conv::fit
