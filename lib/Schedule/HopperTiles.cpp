// The tuning space of the Hopper emitter.
#include "HopperLoads.h"

#include <set>

namespace conv {

/// Two blocks always find neighbouring multiprocessors. Larger clusters leave some of them idle,
/// how many depends on the card, and they were slower.
constexpr int64_t kClusterParts = 2;

/// The `sizes` that waste little on `extent`, and the least that covers it in one tile.
static Extents fittingSizes(int64_t extent, const Extents &sizes) {
  Extents fitting;
  for (int64_t size : sizes) {
    bool covers = size >= extent;
    // Narrow tiles reload the other input too often, unless the extent itself is narrow.
    bool isWideEnough = size >= 32 || size * 2 > extent;
    if (covers || (isWideEnough && roundUp(extent, size) * 3 <= extent * 4))
      fitting.push_back(size);
    if (covers && size >= 16)
      break;
  }
  return fitting.empty() ? Extents{sizes.back()} : fitting;
}

std::vector<Tile> hopperTiles(const Nest &nest) {
  int64_t unit = wgmmaDepthOf(nest.inputs[0].type);
  // Rows of a side that TMA reads in lines are padded to whole lines.
  auto paddedVolume = [&](Role role, size_t input) {
    Walk walk = Walk::through(nest, nest.axesOf(role), nest.inputs[input]);
    walk.padInnerTo(isContiguousAlongSide(nest, input) ? unit : 1);
    return walk.length().typical();
  };
  Extents heights = fittingSizes(paddedVolume(Role::Row, 0), {64, 128, 192, 256});
  Extents widths =
      fittingSizes(paddedVolume(Role::Column, 1), {8, 16, 32, 48, 64, 96, 128, 160, 192, 256});
  Size inner = reductionWalk(nest).counts.back();
  Extents depths{2 * unit, 4 * unit, 8 * unit};
  // Depths that suit one length would suit a general kernel only by luck.
  if (inner.isConstant() && inner <= unit)
    depths.push_back(unit);
  if (inner.isConstant() && inner % (4 * unit) != 0 && ceilDiv(inner, unit) % 3 == 0)
    depths.push_back((inner % (6 * unit) == 0 ? 6 : 3) * unit);

  std::vector<Tile> tiles;
  for (int64_t rows : heights)
    for (int64_t columns : widths)
      for (int64_t depth : depths)
        for (bool slides : {false, true})
          for (int64_t resident : {1, 2})
            if (rows * columns * resident <= 48 << 10)
              tiles.push_back({Engine::Wgmma, rows, columns, depth, slides, resident});
  return tiles;
}

std::vector<Tile> gatheringTiles(const Nest &nest) {
  // The inputs that TMA cannot load at all, and those that it cannot load across rows.
  std::array<bool, 2> must{}, may{};
  for (size_t input : {0, 1}) {
    may.at(input) = !suitsTma(nest, input, /*wraps=*/true);
    must.at(input) = may.at(input) && !suitsTma(nest, input, /*wraps=*/false);
  }
  std::set choices{must, may};
  choices.erase({false, false});
  int64_t unit = wgmmaDepthOf(nest.inputs[0].type);
  Size inner = reductionWalk(nest).counts.back(), terms = nest.volumeOf(Role::Reduction);
  Extents depths{2 * unit, 4 * unit, 8 * unit};
  if (inner.isConstant() && inner % (2 * unit) != 0)
    depths.push_back(unit);
  if (inner % (3 * unit) == 0)
    depths.push_back(3 * unit);
  if (terms.isConstant() && terms <= 6 * unit)
    depths = {roundUp(terms.typical(), unit)};

  std::vector<Tile> tiles;
  for (int64_t rows : fittingSizes(nest.volumeOf(Role::Row).typical(), {64, 128, 192, 256}))
    for (int64_t columns : fittingSizes(nest.volumeOf(Role::Column).typical(),
                                        {8, 16, 32, 48, 64, 96, 128, 192, 256}))
      for (int64_t depth : depths)
        for (bool slides : {false, true})
          for (std::array gathers : choices)
            if (rows * columns <= 40 << 10)
              tiles.push_back({Engine::Wgmma, rows, columns, depth, slides, 1, gathers});
  return tiles;
}

std::vector<Tile> triplingTiles(const Nest &nest) {
  if (nest.inputs[0].type != ElementType::F32)
    return {};
  std::set gathersRows{!suitsTma(nest, 0, /*wraps=*/true), !suitsTma(nest, 0, /*wraps=*/false)};
  std::vector<Tile> tiles;
  for (int64_t rows : fittingSizes(nest.volumeOf(Role::Row).typical(), {64, 128, 192, 256}))
    for (int64_t columns :
         fittingSizes(nest.volumeOf(Role::Column).typical(), {8, 16, 32, 48, 64, 96, 128}))
      for (int64_t depth : {16, 32, 64})
        for (bool slides : {false, true})
          for (bool gathers : gathersRows)
            if (rows * columns <= 24 << 10)
              tiles.push_back(
                  {Engine::Wgmma, rows, columns, depth, slides, 1, {gathers, true}, true});
  return tiles;
}

std::vector<Tile> withClusters(const Nest &nest, std::vector<Tile> tiles, int64_t units) {
  // Smaller tiles and lone consumers lose more by waiting for each other than they save in loads,
  // and fewer steps do not pay for a cluster's start.
  constexpr int64_t kLeastArea = 128 * 96, kFewestSteps = 8;
  Size rows = nest.volumeOf(Role::Row), columns = nest.volumeOf(Role::Column);
  Size matrices = nest.volumeOf(Role::Batch) * nest.volumeOf(Role::Phase);
  int64_t terms = nest.volumeOf(Role::Reduction).typical();
  for (const Tile &tile : std::vector(tiles)) {
    Size tasks = ceilDiv(rows, tile.rows) * ceilDiv(columns, tile.columns) * matrices;
    int64_t steps = ceilDiv(terms, tile.depth);
    if (tile.resident > 1 || steps < kFewestSteps / kClusterParts)
      continue;
    for (size_t input : {0, 1})
      if (tile.gathers == std::array<bool, 2>{} && tile.rows > kWgmmaRows &&
          tile.rows * tile.columns >= kLeastArea && 1.0 * tasks * steps >= kFewestSteps * units)
        tiles.emplace_back(tile).multicast = input;
    if (tasks.isConstant() && tasks.typical() <= units / kClusterParts && steps >= kFewestSteps)
      tiles.emplace_back(tile).clusterParts = kClusterParts;
  }
  return tiles;
}

bool isHopperTile(const Nest &nest, const Tile &tile) {
  bool gathers = tile.gathers[0] || tile.gathers[1];
  Tile plain = tile;
  if (tile.multicast && *tile.multicast < nest.inputs.size() && !gathers)
    plain.multicast.reset();
  else if (tile.clusterParts == kClusterParts)
    plain.clusterParts = 1;
  auto list = tile.triples ? triplingTiles : gathers ? gatheringTiles : hopperTiles;
  return std::ranges::count(list(nest), plain) > 0;
}

} // namespace conv
