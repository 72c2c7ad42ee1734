#pragma once

#include "conv/Schedule/MapSchedule.h"
#include "conv/Schedule/RegisterTiling.h"

namespace conv {

/// How the threads of a stencil on a GPU run its tail. Each block makes one part.
struct StencilTail {
  std::string objection;
  /// The runs in which a tile is finished.
  VectorAccess vector;
  /// The digits of an item's number that the sums keep apart, and the others. Fastest first.
  std::vector<ItemDigit> kept, summed;
  SumTeam team;
  /// The tiles that a thread takes.
  int64_t steps = 1;
  int64_t units = 1, sharedBytes = 0;

  StencilTail(const Nest &nest, const RegisterTiling &tiling, const View &plane,
              const Target &target);

  static int64_t countOf(const std::vector<ItemDigit> &digits);
  int64_t keptTiles() const { return ceilDiv(countOf(kept), team.across); }
};

} // namespace conv
