// A contraction on the CPU. Each task packs panels of its inputs into its thread's scratch memory,
// widened and with the padding filled in, and multiplies them in register tiles.
#pragma once

#include "conv/Schedule/Tiling.h"

namespace conv {

struct CpuSchedule : Tiling {
  /// The positions of each walk that are copied as one run along its inner axis.
  int64_t rowRun = 1, columnRun = 1, reductionRun = 1;
  /// Whether each input is read in runs along its side, and not along the reduction.
  std::array<bool, 2> readsAlongSide{};
  /// The register tile: rows by vectors.
  int64_t stripRows = 1, panelVectors = 1;

  /// `tile` gives upper bounds: sizes are evened out, and fitted to whole runs.
  CpuSchedule(const Nest &nest, const Tile &tile, const Target &target);

  /// An input's tile is read line by line, and each line run by run.
  const TiledWalk &acrossLines(size_t input) const {
    return readsAlongSide.at(input) ? reduction : sideOf(input);
  }
  const TiledWalk &alongLines(size_t input) const {
    return readsAlongSide.at(input) ? sideOf(input) : reduction;
  }
  int64_t runOf(size_t input) const {
    return readsAlongSide.at(input) ? std::array{rowRun, columnRun}.at(input) : reductionRun;
  }

  /// What the tile decides. For one nest, the rest of the schedule follows from it.
  std::array<int64_t, 5> cuts() const {
    return {rows.size, rowRun, columns.size, columnRun, reduction.size};
  }

  double clocks(const Nest &nest, const Target &target) const;
};

std::vector<Tile> cpuTiles();

} // namespace conv
