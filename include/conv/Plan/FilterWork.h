// The launches of a plan that read nothing but the filter: repacks and spectra. What they make of a
// constant filter may be kept from call to call.
#pragma once

#include "conv/Plan/Plan.h"

namespace conv {

/// Their numbers. The filter is the second input. Each is the only launch that writes its result.
std::vector<size_t> filterLaunchesOf(const Plan &plan);

struct FilterResult {
  size_t launch;
  /// A multiple of `kWorkspaceAlignment`.
  int64_t bytes;
};

/// Moves each one's result out of the workspace, to a buffer of its own from `firstBuffer` on. With
/// them, the workspace is as large as it was, rounded up to its alignment.
std::vector<FilterResult> separateFilterResults(Plan &plan, size_t firstBuffer);

} // namespace conv
