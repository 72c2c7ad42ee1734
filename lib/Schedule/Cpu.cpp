#include "conv/Schedule/Cpu.h"

#include "conv/Schedule/Rates.h"

namespace conv {

/// Cuts `walk` into tiles of at most about `most` positions, each a whole number of runs, and
/// returns the length of a run. Long rows are cut at multiples of `granule`.
static int64_t cutIntoRuns(TiledWalk &walk, int64_t most, int64_t granule) {
  int64_t inner = walk.counts.back();
  int64_t run = inner <= most ? inner : roundUp(evenPiece(inner, most), granule);
  walk.padInnerTo(run);
  walk.size = run * evenPiece(walk.length() / run, std::max<int64_t>(most / run, 1));
  return run;
}

/// The widest panel that wastes few of its lanes on `columns`.
static int64_t choosePanelVectors(int64_t columns, int64_t lanes) {
  int64_t vectors = ceilDiv(columns, lanes), best = lanes == 16 ? 4 : 2;
  for (int64_t narrower = best - 1; narrower >= 1; --narrower)
    if (roundUp(vectors, narrower) * 8 < roundUp(vectors, best) * 7)
      best = narrower;
  return best;
}

CpuSchedule::CpuSchedule(const Nest &nest, const Tile &tile, const Target &target)
    : readsAlongSide{isContiguousAlongSide(nest, 0), isContiguousAlongSide(nest, 1)} {
  rows = {Walk::through(nest, nest.axesOf(Role::Row), nest.inputs[0])};
  columns = {Walk::through(nest, nest.axesOf(Role::Column), nest.output)};
  reduction = {reductionWalk(nest)};

  columnRun = cutIntoRuns(columns, tile.columns, 2 * target.lanes);
  panelVectors = choosePanelVectors(columns.size, target.lanes);
  // Three quarters of the vector registers hold sums. Past 12 rows, their addresses spill.
  stripRows = std::min({(target.lanes == 16 ? 24 : 12) / panelVectors, int64_t{12}, rows.length()});
  if (readsAlongSide[0])
    rowRun = cutIntoRuns(rows, tile.rows, target.lanes);
  else
    rows.size = roundUp(evenPiece(rows.length(), tile.rows), stripRows);
  if ((readsAlongSide[0] && readsAlongSide[1]) || nest[reduction.inner()].limit)
    reduction.size = evenPiece(reduction.length(), tile.depth);
  else
    reductionRun = cutIntoRuns(reduction, tile.depth, target.lanes);
}

double CpuSchedule::clocks(const Nest &nest, const Target &target) const {
  const auto &rates = ratesOf(target).cpuTile;
  auto copyClocks = [&](const View &view, const Walk &walk, int64_t run) {
    bool gathers = run > 1 && view.strideOf(walk.inner()) != 1;
    double perVector = rates.clocksPerVector * (gathers ? target.lanes : 1);
    return (rates.clocksPerRun + ceilDiv(run, target.lanes) * perVector) / run;
  };
  auto packClocks = [&](size_t input) {
    return copyClocks(nest.inputs[input], alongLines(input), runOf(input));
  };
  double perRowElement = packClocks(0);
  double perColumnElement =
      packClocks(1) + (readsAlongSide[1] ? 0 : rates.clocksPerTransposedVector / target.lanes);

  double sums = roundUp(rows.size, stripRows) * roundUp(columns.size, panelVectors * target.lanes);
  double slowdown = rates.multiplySlowdown * (panelVectors == 1 ? rates.narrowSlowdown : 1);
  double step = reduction.size * (sums * slowdown / target.fmaPerClock + rows.size * perRowElement +
                                  columns.size * perColumnElement) +
                sums * rates.clocksPerVector / target.lanes;
  // Panels and sums that outgrow a core's second-level cache stream from further away.
  constexpr double kCachedFloats = 140e3;
  double rowPanel = readsAlongSide[0] ? rows.size * reduction.size : 0;
  double keptSums = reduction.tiles() > 1 ? sums : 0;
  if (rowPanel + columns.size * reduction.size + keptSums > kCachedFloats)
    step *= rates.uncachedSlowdown;
  double task = stepsPerTask(nest) * step +
                rows.size * columns.size * copyClocks(nest.output, columns, columnRun);
  return ceilDiv(tasks(nest), target.computeUnits) * task;
}

std::vector<Tile> cpuTiles() {
  // A strip of this depth stays in the first-level cache while the panels stream past it.
  constexpr int64_t kDepth = 256;
  std::vector<Tile> tiles;
  for (int64_t rows : {24, 64, 128, 256, 512, 1024})
    for (int64_t columns : {64, 128, 256, 512})
      tiles.push_back({Engine::Vector, rows, columns, kDepth});
  return tiles;
}

} // namespace conv
