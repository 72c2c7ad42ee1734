#include "conv/Schedule/StencilTail.h"

#include "conv/Problem/Error.h"

#include <bit>

namespace conv {

int64_t StencilTail::countOf(const std::vector<ItemDigit> &digits) {
  int64_t count = 1;
  for (const ItemDigit &digit : digits)
    count = saturatingMultiply(count, digit.count);
  return count;
}

StencilTail::StencilTail(const Nest &nest, const RegisterTiling &tiling, const View &plane,
                         const Target &target)
    : vector(VectorAccess::widest(nest, nest.output).within(tiling)) {
  constexpr int64_t kThreads = 128, kBlocksPerUnit = 16, kMostSteps = 16, kMostShared = 24 << 10;
  for (const ItemDigit &digit : ItemOrder(nest, tiling, target).digits) {
    if (digit.count == 1)
      continue;
    team.alongIsFaster |= kept.empty() && !plane.uses(digit.axis);
    (plane.uses(digit.axis) ? kept : summed).push_back(digit);
  }
  int64_t rows = countOf(summed);
  if (team.alongIsFaster)
    team.along = std::min<int64_t>(std::bit_ceil<uint64_t>(rows), kThreads);
  else if (!kept.empty())
    team.along = std::min(rows, kThreads / pointsAcross(kept.front().count));
  int64_t piece = team.alongIsFaster || kept.empty() ? 1 : pointsAcross(kept.front().count);
  team.across = std::min(countOf(kept), kThreads / team.along / piece * piece);

  int64_t words = sumWordsOf(present(nest.tail)), turns = ceilDiv(rows, team.along);
  if (words > 0)
    steps = std::clamp<int64_t>(keptTiles() * turns / (kBlocksPerUnit * target.computeUnits), 1,
                                std::min(turns, kMostSteps));
  units = ceilDiv(turns, steps);
  steps = ceilDiv(turns, units);
  for (AxisId axis : nest.allAxes())
    words *= plane.uses(axis) ? tiling.sizeOf(axis) : 1;
  sharedBytes = team.along > 1 ? roundUp(team.across * team.along, 8) * words * 4 : 0;
  if (!target.isGpu() || nest.inputs.size() != 2 || nest.volumeOf(Role::Repeat) != 1)
    objection = "only a stencil on a GPU has one";
  else if (sharedBytes > kMostShared)
    objection = concat("its sums take ", words, " values for each thread");
}

} // namespace conv
