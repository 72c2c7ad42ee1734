// What the rules, the calls and the cost of MIOpen's Winograd kernels are stated in.
#pragma once

#include "Miopen.h"

namespace conv::miopen {

struct WinogradShape {
  KernelView view;
  int64_t stride;
  /// The side of a filter tile: 3, or 2 for the weight gradient.
  int64_t tileTaps;
  /// Whether one filter tile spans the width, and whether zeros stand between the inputs.
  bool isNarrow, isUpsampled;

  explicit WinogradShape(const Problem &normal);

  /// Channels times filter tiles: the steps that a kernel takes for one output.
  int64_t depth() const;
};

AssemblyCall rxsCall(const Context &at);
AssemblyCall threeByThreeCall(const Context &at);
AssemblyCall fusedCall(const Context &at);

} // namespace conv::miopen
