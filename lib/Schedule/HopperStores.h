// What a warp's stores of its sums touch.
#pragma once

#include "conv/Schedule/Hopper.h"

namespace conv {

/// Chooses how the sums reach the output.
void chooseStores(const Nest &nest, HopperSchedule &schedule);
/// Whether some runs of the output along the columns start inside a sector.
bool startsOffSector(const Nest &nest, const HopperSchedule &schedule);

/// For each sum: the sectors that one instruction writes only a part of. The cache must merge
/// those.
double partialSectorsPerSum(const Nest &nest, const HopperSchedule &schedule);

} // namespace conv
