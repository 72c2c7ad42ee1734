// Putting hip-sim in the place of the HIP runtime.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace conv {

/// Loads the simulator as a card of `target`. MIOpen's kernels fail its strictest checks, so those
/// are off for `foreignKernels`.
void startSimulator(const std::string &target, bool foreignKernels);

/// What the simulator has run.
struct SimulatedCounts {
  /// Instructions by their class, and issue slots, clocks and bytes by their name.
  std::map<std::string, int64_t> instructions, costs;

  /// Those since the last call.
  static SimulatedCounts take();
};

} // namespace conv
