#include "conv/Schedule/TailFit.h"

#include "conv/Problem/Error.h"

namespace conv {

static TailFit fitHopperTail(const Nest &nest, const HopperSchedule &schedule, const View &plane,
                             int64_t words) {
  if (!schedule.transposesOutput || !isHalf(nest.output.type) ||
      runWidth(nest, nest.output, schedule.columns, kTailColumns) != kTailColumns)
    return {"the tile does not store 16-bit rows in runs of 16 bytes"};
  if (int64_t most = kTransposeBytesPerWarp / 4 / kTransposedColumns; words > most)
    return {concat("its sums take ", words, " values for each channel, and ", most, " fit")};

  const Walk &rows = schedule.rows;
  auto isKept = [&](AxisId axis) { return plane.uses(axis); };
  TailFit fit{.units = schedule.rows.tiles() * schedule.consumers, .instructions = 2 + 2.0 * words};
  if (std::any_of(rows.axes.begin() + 1, rows.axes.end(), isKept))
    return {"it sums along the columns of the tile"};
  if (isKept(rows.axes.front())) {
    int64_t perImage = rows.length() / rows.counts.front();
    if (perImage % rowsPerUnit(schedule) != 0)
      return {concat("a warpgroup's ", rowsPerUnit(schedule), " rows would straddle images of ",
                     perImage)};
    fit.units = perImage / rowsPerUnit(schedule);
  }
  for (AxisId axis : nest.allAxes())
    if (nest[axis].isParallel() && nest[axis].role != Role::Row && !isKept(axis))
      fit.unmerged.push_back(axis);
  return fit;
}

TailFit fitTail(const PlannedLaunch &planned, const View &plane, int64_t words,
                const Target &target) {
  const Nest &nest = planned.nest;
  if (planned.tile && planned.tile->engine == Engine::Wgmma)
    if (std::optional<HopperSchedule> schedule = HopperSchedule::of(nest, *planned.tile, target))
      return fitHopperTail(nest, *schedule, plane, words);
  return {"the emitter of the last launch has no tail"};
}

} // namespace conv
