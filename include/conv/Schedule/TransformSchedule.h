// How the tiles of a transform are shared out. A small tile stays in one thread's registers. A
// large one passes through local memory between its two passes, and on a GPU each thread takes one
// line.
#pragma once

#include "conv/Schedule/Tiling.h"

namespace conv {

struct TransformSchedule {
  /// The tiles, in the order of the spectrum.
  Walk tiles;
  /// The columns of a tile, the rows of its spectrum, and the components of a value between passes.
  int64_t columns = 1, rows = 1, components = 1;
  bool isInRegisters = false;
  /// On the CPU, the tiles that one vector holds.
  int64_t lanes = 1;
  int64_t tilesPerBlock = 1, threads = 1;
  /// In local memory, in values: from row to row, and from tile to tile.
  int64_t rowPitch = 0, tilePitch = 0;
  /// Whether neighbouring threads take neighbouring columns of a tile, and not neighbouring tiles.
  bool threadsFollowColumns = false;

  TransformSchedule(const Nest &nest, const Transform &transform, const Target &target);

  Size blocks() const { return ceilDiv(tiles.length() / lanes, tilesPerBlock); }
  int64_t localBytes(const Target &target) const;
  double clocks(const Nest &nest, const Transform &transform, const Target &target) const;
};

} // namespace conv
