// Between MIOpenDriver's command lines and the calls that they ask for.
#pragma once

#include "conv/Problem/DriverFlags.h"
#include "conv/Problem/Problem.h"

namespace conv {

/// One checked call for each direction that the flags ask for.
std::vector<Call> callsOf(const DriverFlags &flags);

/// Why a line for `problem` needs `--extended 1`, or nothing.
std::string whyMiopenRefuses(const Problem &problem);

/// The line that gives the checked `call`, as MIOpen logs it, and with our own flags where MIOpen's
/// do not suffice. The find-db is keyed by it, so its spelling is a stored format.
std::string driverLineOf(const Call &call);

} // namespace conv
