// Recognising the views that Hopper's tensor memory accelerator (TMA) loads directly.
//
// One load moves a box: lines of 32, 64 or 128 contiguous bytes, zero where out of bounds. In
// tiled mode the lines step along one dimension. In im2col mode they follow a walk over pixels,
// wrapping from row to row and from image to image.
#pragma once

#include "conv/Plan/Walk.h"
#include "conv/Runtime/Executable.h"

namespace conv {

struct TmaLoad {
  TensorMap map;
  /// The coordinates of a box, innermost first, in terms of the point where it starts.
  std::vector<Linear> coordinates;
  /// In im2col mode, the filter tap along each spatial dimension.
  std::vector<Linear> offsets;
  /// What TMA asks of the numbers that depend on the sizes of the call.
  std::vector<SizeLimit> limits;
};

/// A box of `lineLength` positions of axis `line` by `lines` positions of `across`.
struct BoxShape {
  AxisId line;
  int64_t lineLength;
  Walk across;
  int64_t lines;
  /// Whether the lines may run on past the end of the walk's inner axis, into the next row.
  bool wraps;
};

std::optional<TmaLoad> matchTmaLoad(const Nest &nest, const View &view, const BoxShape &box);

} // namespace conv
