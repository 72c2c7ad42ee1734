// Flattening a group of axes, and what can be said about memory along the way.
#pragma once

#include "conv/Plan/Nest.h"

namespace conv {

/// Axes counted as the digits of one position, the last fastest. A digit may count past the end
/// of its axis, so that runs do not straddle two rows; such positions hold nothing.
struct Walk {
  std::vector<AxisId> axes;
  Sizes counts;

  /// `axes` by falling stride in `guide`.
  static Walk through(const Nest &nest, std::vector<AxisId> axes, const View &guide);

  AxisId inner() const { return axes.back(); }
  Size length() const { return productOf(counts); }
  void padInnerTo(int64_t multiple) { counts.back() = roundUp(counts.back(), multiple); }
};

/// The longest axis along which `view` is contiguous.
std::optional<AxisId> contiguousAxis(const Nest &nest, const View &view);

/// The reduction axes, in the memory order of the input with the longer contiguous run of them.
Walk reductionWalk(const Nest &nest);

/// The largest power of two, up to `most`, such that each aligned run of that many positions of
/// `walk` is one aligned access to `view`, either wholly in bounds or wholly out.
int64_t runWidth(const Nest &nest, const View &view, const Walk &walk, int64_t most);

/// The bytes of `view` that one launch of the nest touches, roughly.
double footprint(const Nest &nest, const View &view);

} // namespace conv
