#pragma once

#include "conv/Schedule/Hopper.h"

namespace conv {

/// The walks of `tile`, and how each input lies in memory.
HopperSchedule walksOf(const Nest &nest, const Tile &tile);
/// Gives `schedule` its slide and its operands' loads, and says whether it could.
bool fitLoads(const Nest &nest, const Tile &tile, HopperSchedule &schedule);
/// Whether TMA can load `input` as wgmma takes it, in the smallest box: one that `wraps` from row
/// to row, as a patch does, or one that does not.
bool suitsTma(const Nest &nest, size_t input, bool wraps);

} // namespace conv
