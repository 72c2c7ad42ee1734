#include "conv/Schedule/Cpu.h"

#include "conv/Schedule/Rates.h"

#include <bit>
#include <cmath>

namespace conv {

constexpr int64_t kRunsPerOpenRow = 8;

/// A row of unknown length wastes half a run on average, so the run is a small part of it.
static int64_t runOfOpenRow(const Walk &walk, int64_t most, int64_t lanes) {
  return std::bit_floor<uint64_t>(
      std::clamp(walk.counts.back().typical() / kRunsPerOpenRow, lanes, most));
}

/// The length to cut into even tiles. A task stops at the end of a side whose length is an
/// argument, so its tile may as well suit the longest that the kernel is likely to meet.
static int64_t lengthToCut(const Walk &side) {
  constexpr int64_t kLongestOverTypical = 3;
  return side.length().typical() * (side.length().isConstant() ? 1 : kLongestOverTypical);
}

/// The share of its tiles that a side's tasks work on.
static double filledShare(const TiledWalk &side, int64_t granule) {
  Size length = side.length();
  return length.isConstant()
             ? 1
             : (length.typical() + granule / 2.0) / (side.tiles().typical() * side.size);
}

/// Cuts `walk` into tiles of at most about `most` positions, each a whole number of runs, and
/// returns the length of a run. Long rows are cut at multiples of `granule`.
static int64_t cutIntoRuns(TiledWalk &walk, int64_t most, int64_t granule) {
  int64_t inner = walk.counts.back().typical();
  int64_t run = inner <= most ? inner : roundUp(evenPiece(inner, most), granule);
  if (!walk.counts.back().isConstant())
    run = runOfOpenRow(walk, most, granule);
  walk.padInnerTo(run);
  walk.size = run * evenPiece(lengthToCut(walk) / run, std::max<int64_t>(most / run, 1));
  return run;
}

/// The same for a side, which is left ragged if even a run of one vector would waste much of a row.
int64_t CpuSchedule::cutSide(size_t input, int64_t most, int64_t lanes) {
  TiledWalk &side = sideOf(input);
  const Size &row = side.counts.back();
  isRagged.at(input) =
      side.axes.size() > 1 && !row.isConstant() && row.typical() < kRunsPerOpenRow * lanes;
  if (!isRagged.at(input))
    return cutIntoRuns(side, most, lanes);
  side.size = roundUp(evenPiece(lengthToCut(side), most), lanes);
  return 1;
}

/// The clocks that a strip takes for one position of the reduction, on a core with two multipliers.
static double stripClocks(int64_t rows, int64_t vectors, int64_t panelVectors, const Rates &all) {
  const auto &rates = all.cpuTile;
  auto panelClocks = [&](double width) {
    constexpr double kLatency = 4, kNorm = 6;
    return rates.clocksPerPosition +
           overlapped({rows * width / 2, (rows + width + 2) * rates.clocksPerLoad,
                       width * rates.clocksPerStreamedVector, kLatency},
                      kNorm);
  };
  int64_t whole = vectors / panelVectors, rest = vectors % panelVectors;
  return whole * panelClocks(panelVectors) + (rest > 0 ? panelClocks(rest) : 0);
}

void CpuSchedule::chooseRegisterTile(int64_t height, int64_t lanes) {
  // Past these, the rows' addresses spill. A narrower last panel doubles the code.
  constexpr int64_t kMostRowsInPlace = 10, kMostPackedRows = 12, kMostVectors = 6;
  constexpr double kTwoWidthsHandicap = 1.01;
  int64_t vectors = ceilDiv(columns.size, lanes);
  double least = HUGE_VAL;
  for (int64_t width = 1; width <= std::min(vectors, kMostVectors); ++width) {
    // Beside the sums, registers hold a line of the panel, an element of a row and a spare.
    int64_t most = std::min((vectorRegistersFor(lanes) - 2 - width) / width,
                            readsRowsInPlace ? kMostRowsInPlace : kMostPackedRows);
    // Columns whose number is an argument end in the middle of a panel.
    Size length = columns.length();
    double paidShare = length.isConstant() ? 1 : 1 + width * lanes / 2.0 / length;
    for (int64_t strip : {evenPiece(height, most), evenPiece(height, ceilDiv(most * 3, 4))}) {
      double clocks = ceilDiv(height, strip) * stripClocks(strip, vectors, width, kStartingRates) *
                      (vectors % width == 0 ? 1 : kTwoWidthsHandicap) * paidShare;
      if (clocks < least)
        std::tie(least, stripRows, panelVectors) = std::tuple(clocks, strip, width);
    }
  }
}

int64_t CpuSchedule::stretchOf(const Nest &nest, size_t input) const {
  const View &view = nest.inputs[input];
  Size span = 1;
  size_t joined = 0;
  for (size_t digit = reduction.axes.size(); digit-- > 0; ++joined) {
    AxisId axis = reduction.axes[digit];
    auto meetsEdge = [&](const Dimension &dim) {
      return dim.index.uses(axis) && !nest.rangeOf(dim.index).isWithin(dim.extent);
    };
    if (view.strideOf(axis) != span || nest[axis].limit ||
        std::ranges::any_of(view.dims, meetsEdge))
      break;
    span *= nest[axis].extent;
  }
  if (readsAlongSide.at(input) || joined == 0)
    return 0;
  return span == reduction.length() ? reduction.size : reductionRun;
}

static int64_t elementsPerWord(const Nest &nest, const Target &target) {
  auto uses = [&](ElementType type, std::string_view feature) {
    return nest.inputs[0].type == type && nest.inputs[1].type == type &&
           std::ranges::count(target.features, feature) > 0;
  };
  return uses(ElementType::I8, "avx512vnni") ? 4 : uses(ElementType::BF16, "avx512bf16") ? 2 : 1;
}

CpuSchedule::CpuSchedule(const Nest &nest, const Tile &tile, const Target &target)
    : perWord(elementsPerWord(nest, target)) {
  rows = {Walk::through(nest, nest.axesOf(Role::Row), nest.inputs[0])};
  columns = {Walk::through(nest, nest.axesOf(Role::Column), nest.output)};
  reduction = {reductionWalk(nest)};
  for (size_t input : {0, 1}) {
    // A few taps that are neighbours make worse runs than many pixels that are a stride apart.
    constexpr int64_t kShortRun = 8;
    const View &view = nest.inputs[input];
    const Walk &side = sideOf(input);
    readsAlongSide.at(input) =
        isContiguousAlongSide(nest, input) ||
        (picksLanes(view.strideOf(side.inner()).typical(), bytesOf(view.type)) &&
         reduction.counts.back().typical() < std::min(kShortRun, side.counts.back().typical()));
  }

  if ((readsAlongSide[0] && readsAlongSide[1]) || nest[reduction.inner()].limit)
    reduction.size = evenPiece(reduction.length().typical(), tile.depth * perWord);
  else
    reductionRun = cutIntoRuns(reduction, tile.depth * perWord, target.lanes);
  stretches = {stretchOf(nest, 0), stretchOf(nest, 1)};
  bool hasWholeWords = reductionRun % perWord == 0 && nest[reduction.inner()].extent % perWord == 0;
  readsRowsInPlace =
      stretches[0] > 0 && (perWord > 1 ? hasWholeWords : nest.inputs[0].type == nest.sumType());
  transposesStretches = stretches[1] >= target.lanes &&
                        (stretches[1] == reduction.size || reductionRun % perWord == 0);

  columnRun = cutSide(1, tile.columns, target.lanes);
  hasWholeVectors = columnRun == columns.size || columnRun % target.lanes == 0;
  storesFromRegisters = hasWholeVectors && nest.output.strideOf(columns.inner()) == 1;

  if (readsAlongSide[0])
    rowRun = cutSide(0, tile.rows, target.lanes);
  else
    rows.size = evenPiece(lengthToCut(rows), tile.rows);
  chooseRegisterTile(rows.size, target.lanes);
  if (!readsAlongSide[0])
    rows.size = roundUp(rows.size, stripRows);
}

double CpuSchedule::clocks(const Nest &nest, const Target &target) const {
  const auto &rates = ratesOf(target).cpuTile;
  int64_t lanes = target.lanes, vectors = ceilDiv(columns.size, lanes);
  auto copyClocks = [&](const View &view, const Walk &walk, int64_t run) {
    bool isWholeRow = (&walk == &rows && isRagged[0]) || (&walk == &columns && isRagged[1]);
    run = isWholeRow ? walk.counts.back().typical() : run;
    int64_t stride = run > 1 ? view.strideOf(walk.inner()).typical() : 1;
    bool isPicked = &view != &nest.output && picksLanes(stride, bytesOf(view.type));
    double perVector =
        stride == 1 || isPicked ? rates.clocksPerVector * stride : rates.clocksPerLane * lanes;
    if (isWholeRow)
      return (rates.clocksPerRun + perVector) * expectedPieces(walk.counts.back(), lanes) / run;
    return (rates.clocksPerRun + ceilDiv(run, lanes) * perVector) / run;
  };
  auto packClocks = [&](size_t input) {
    return copyClocks(nest.inputs[input], alongLines(input), runOf(input));
  };
  double perRowElement =
      readsRowsInPlace ? rates.clocksPerStretch * ceilDiv(vectors, panelVectors) / stretches[0]
                       : packClocks(0);
  double perColumnElement =
      (transposesStretches ? 0 : packClocks(1)) +
      (readsAlongSide[1] ? 0 : rates.clocksPerTransposedVector / lanes / perWord);

  double rowShare = filledShare(rows, stripRows);
  double columnShare = filledShare(columns, panelVectors * lanes);
  perRowElement *= rowShare;
  perColumnElement *= readsAlongSide[1] ? columnShare : 1;
  double strips = ceilDiv(rows.size, stripRows) * rowShare;
  double sums = strips * stripRows * vectors * columnShare;
  double multiplies = strips * columnShare *
                      stripClocks(stripRows, vectors, panelVectors, ratesOf(target)) *
                      rates.multiplySlowdown * 2 * lanes / target.fmaPerClock / perWord;
  double step =
      reduction.size * (multiplies + rows.size * perRowElement + columns.size * perColumnElement) +
      sums * rates.clocksPerSum + strips * rates.clocksPerStrip;
  // Panels and sums that outgrow a core's second-level cache stream from further away.
  constexpr double kCachedFloats = 140e3;
  double rowPanel = readsAlongSide[0] ? rows.size * wordsPerStep() : 0;
  double keptSums = reduction.tiles() != 1 ? sums * lanes : 0;
  if (rowPanel + columns.size * wordsPerStep() + keptSums > kCachedFloats)
    step *= rates.uncachedSlowdown;
  double task = rates.clocksPerTask + stepsPerTask(nest) * step;
  if (!storesFromRegisters)
    task += rows.size * rowShare * columns.size * columnShare *
            copyClocks(nest.output, columns, columnRun);
  bool wakesThreads = tasks(nest).typical() > 1 && target.computeUnits > 1;
  return ceilDiv(tasks(nest), target.computeUnits) * task + (wakesThreads ? rates.clocksToWake : 0);
}

std::vector<Tile> cpuTiles() {
  // A strip of this many words stays in the first-level cache while the panels stream past it.
  constexpr int64_t kDepth = 256;
  std::vector<Tile> tiles;
  for (int64_t rows : {24, 64, 128, 256, 512, 1024})
    for (int64_t columns : {64, 128, 256, 512})
      tiles.push_back({Engine::Vector, rows, columns, kDepth});
  return tiles;
}

} // namespace conv
