// What a solver makes of a problem: a few launches and the workspace between them. The estimate,
// the workspace figure and the lowering all come from the plan, so they cannot disagree.
#pragma once

#include "conv/Plan/Nest.h"
#include "conv/Problem/Problem.h"

namespace conv {

/// The buffers that a plan's views address.
constexpr size_t kFirstInputBuffer = 0;
constexpr size_t kResultBuffer = 2;
constexpr size_t kWorkspaceBuffer = 3;
constexpr size_t kFirstEpilogueBuffer = 4;

constexpr int64_t kWorkspaceAlignment = 256;

/// What multiplies a tile.
enum class Engine : uint8_t { Vector, Fma, Mma, Wgmma };

/// The schedule of a contraction. Each emitter derives the rest from it (conv/Schedule).
struct Tile {
  Engine engine = Engine::Fma;
  int64_t rows = 0;
  int64_t columns = 0;
  /// Reduction positions in one step.
  int64_t depth = 0;
  /// Whether one loaded patch serves every tap along the innermost spatial axis.
  bool slides = false;
  /// Blocks that share a multiprocessor, so that one computes while another stores.
  int64_t resident = 1;

  bool operator==(const Tile &) const = default;
};

/// One launch. Without a tile, each thread keeps a block of sums in registers.
struct Step {
  Nest nest;
  std::optional<Tile> tile;
};

struct Plan {
  std::vector<Step> steps;
  int64_t workspaceBytes = 0;

  Address allocate(int64_t bytes) {
    Address address{kWorkspaceBuffer, roundUp(workspaceBytes, kWorkspaceAlignment)};
    workspaceBytes = saturatingAdd(address.offset, bytes);
    return address;
  }
};

} // namespace conv
