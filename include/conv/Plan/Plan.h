// What a solver makes of a problem: a few launches and the workspace between them. The estimate,
// the workspace figure and the lowering all start from the plan.
#pragma once

#include "conv/Plan/AssemblyCall.h"
#include "conv/Plan/Transform.h"
#include "conv/Problem/MatrixInstruction.h"
#include "conv/Problem/Problem.h"

namespace conv {

/// The buffers that a plan's views address.
constexpr size_t kFirstInputBuffer = 0;
constexpr size_t kResultBuffer = 2;
constexpr size_t kWorkspaceBuffer = 3;
/// Memory that the runtime provides, for sums that MIOpen's workspace figures have no room for.
constexpr size_t kScratchBuffer = 4;
constexpr size_t kFirstEpilogueBuffer = 5;

constexpr int64_t kWorkspaceAlignment = 256;

/// The most terms that a tile which triples adds up on the tensor cores, which truncate.
constexpr int64_t kLongestTripledChain = 32;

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
  /// For wgmma, whether threads load each input, and not TMA.
  std::array<bool, 2> gathers{};
  /// For wgmma, whether each product of f32 is three of TF32, and so about as exact as f32.
  bool triples = false;
  /// For wgmma, the input that two blocks with neighbouring tiles load once for both.
  std::optional<size_t> multicast;
  /// For wgmma, the blocks that share out a tile's reduction, and add their sums in shared memory.
  int64_t clusterParts = 1;

  bool operator==(const Tile &) const = default;
};

/// The schedule of a nest without tiles: what one work item keeps in registers.
struct RegisterTile {
  /// Points by axis. Along the lane axis a point is a whole vector.
  Extents sizes;
  /// On the CPU, the axis that the lanes of a vector follow.
  std::optional<AxisId> laneAxis;

  bool operator==(const RegisterTile &) const = default;
};

/// One launch. A copy or a sum has no schedule here, and leaves its register tile to the emitter.
struct PlannedLaunch {
  Nest nest;
  std::optional<Tile> tile;
  std::optional<Transform> transform;
  std::optional<RegisterTile> registers;
};

struct Plan {
  /// Neighbouring launches that have a repeat axis form one loop.
  std::vector<PlannedLaunch> launches;
  /// A prebuilt kernel that does all the work, in the place of launches.
  std::optional<AssemblyCall> call;
  Size workspaceBytes = 0, scratchBytes = 0;
  /// Where the partial sums of a split go.
  size_t sumsBuffer = kWorkspaceBuffer;
  /// What keeps the sums accurate, where sizes are arguments.
  std::vector<SizeLimit> limits;

  Size &bytesIn(size_t buffer) { return buffer == kScratchBuffer ? scratchBytes : workspaceBytes; }
  Address allocate(const Size &bytes, size_t buffer = kWorkspaceBuffer) {
    Address address{buffer, roundUp(bytesIn(buffer), kWorkspaceAlignment)};
    bytesIn(buffer) = address.offset + bytes;
    return address;
  }
};

} // namespace conv
