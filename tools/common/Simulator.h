// Putting hip-sim in the place of the HIP runtime.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace conv {

/// Loads the simulator as a card of `target`. MIOpen's kernels fail its strictest checks, so those
/// are off for `foreignKernels`.
void startSimulator(const std::string &target, bool foreignKernels);

/// The instructions that the simulator has run since the last call, by class.
std::map<std::string, int64_t> takeInstructionCounts();

} // namespace conv
