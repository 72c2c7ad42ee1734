// --report: what the owner of a card runs once, and sends in.
#pragma once

#include "conv/Runtime/Device.h"

namespace conv {

/// Checks and times the layers of the file `problems`, or without one a spread of our own, and
/// writes a file of timings to `path`. Returns whether all that ran was right.
bool reportOnCard(Device &device, const Target &target, const std::string &problems, double seconds,
                  const std::string &path);

} // namespace conv
