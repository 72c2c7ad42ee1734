// What an MIOpenDriver command line asks for.
#pragma once

#include "conv/Problem/DriverFlags.h"
#include "conv/Problem/Problem.h"

namespace conv {

/// One checked call for each direction that the flags ask for.
std::vector<Call> callsOf(const DriverFlags &flags);

} // namespace conv
