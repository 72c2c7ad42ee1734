// A contraction on the CPU. Each task packs panels of its second input into its thread's scratch
// memory, widened and with the padding filled in, and multiplies strips of rows by them in register
// tiles. The rows are packed too, unless they can be read where they lie. Where the processor has a
// dot product for the type, nothing is widened: a 32-bit word holds neighbours in the reduction.
#pragma once

#include "conv/Schedule/Tiling.h"

namespace conv {

constexpr int64_t kCacheLineBytes = 64;

/// The most terms that are added one after another, before their sum joins a sum of such sums.
/// Equal terms all round the same way, so their error grows with the length of the chain.
constexpr int64_t kLongestCpuChain = 256;

constexpr int64_t vectorRegistersFor(int64_t lanes) { return lanes == 16 ? 32 : 16; }

/// Whether lanes this far apart are picked out of whole vectors, and not gathered one by one.
constexpr bool picksLanes(int64_t stride, int64_t elementBytes) {
  return stride > 1 && stride <= 4 && elementBytes == 4;
}

struct CpuSchedule : Tiling {
  /// The positions of the reduction that one lane multiplies at once.
  int64_t perWord = 1;
  /// The positions of each walk that are copied as one run along its inner axis.
  int64_t rowRun = 1, columnRun = 1, reductionRun = 1;
  /// Whether a side's rows, whose length is an argument, follow each other with no padding. Such a
  /// side has no runs: a tile takes whatever parts of rows fall into it.
  std::array<bool, 2> isRagged{};
  /// Whether each input is read in runs along its side, and not along the reduction.
  std::array<bool, 2> readsAlongSide{};
  /// For each input, the positions of the reduction that are neighbours in memory, and all in
  /// bounds or all out: a run, or a whole step. Zero if there are no such stretches.
  std::array<int64_t, 2> stretches{};
  bool readsRowsInPlace = false;
  /// Whether the second input's stretches are transposed as they are loaded.
  bool transposesStretches = false;
  /// Whether no vector of columns straddles two runs.
  bool hasWholeVectors = false;
  bool storesFromRegisters = false;
  /// The register tile: rows by vectors. The last panel may be narrower.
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

  int64_t wordsPerStep() const { return ceilDiv(reduction.size, perWord); }

  /// What the tile decides. For one nest, the rest of the schedule follows from it.
  std::array<int64_t, 5> cuts() const {
    return {rows.size, rowRun, columns.size, columnRun, reduction.size};
  }

  double clocks(const Nest &nest, const Target &target) const;

private:
  int64_t stretchOf(const Nest &nest, size_t input) const;
  int64_t cutSide(size_t input, int64_t most, int64_t lanes);
  void chooseRegisterTile(int64_t height, int64_t lanes);
};

std::vector<Tile> cpuTiles();

} // namespace conv
