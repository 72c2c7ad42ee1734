// What a warp's stores of its sums touch.
#pragma once

#include "conv/Schedule/Hopper.h"

namespace conv {

constexpr int64_t kSectorBytes = 32;

/// Whether a row's neighbouring columns soon give way to the next row's, as the phases of a stride
/// do. A warp's sums then fill sectors as they lie in its registers.
bool rowsInterleave(const Nest &nest, const HopperSchedule &schedule);

/// For each sum: the sectors that one instruction writes only a part of. The cache must merge
/// those.
double partialSectorsPerSum(const Nest &nest, const HopperSchedule &schedule);

} // namespace conv
