// Every direction as plain correlations, cut into tiles.
//
// Along a spatial axis, one input (the wide one) is read at a * pixel + b * tap, where the pixel is
// a parallel axis and the tap a reduction axis. For the weight gradient the pixels are the filter's
// and the taps are dy's. Splitting both by their residues leaves correlations with a = b, whatever
// the stride and the dilation. Pixels are then cut into tiles, and taps into parts that are summed.
#pragma once

#include "conv/Plan/Directions.h"

namespace conv {

/// How an axis is cut: the pixels of a tile, the taps of a part, and the length of the transform.
struct Cut {
  int64_t pixels, taps, points;

  bool operator==(const Cut &) const = default;
};

struct Correlation {
  struct Along {
    AxisId pixel, tap;
    /// The residues of each, and how many of each share one.
    int64_t pixelPhases, tapPhases;
    Size pixels, taps;
    bool isReversed;

    /// The cut with the fewest points in all, among those of up to `most`.
    Cut winogradCut(int64_t most) const;
    Cut fourierCut(int64_t length) const;
    /// On average, where the pixels or the taps are an argument.
    double pointsInAll(const Cut &cut) const;
  };

  Nest nest;
  size_t wide = 0;
  /// The last one or two axes that have several pixels and several taps, if there are any.
  std::vector<Along> axes;

  explicit Correlation(const Problem &problem);

  /// The nest over tiles and parts, with a position axis for each cut that all its views use. With
  /// `images` below the batch, it takes that many at each turn of a repeat. A batch that is an
  /// argument takes one turn.
  Nest tiled(const std::vector<Cut> &cuts, int64_t images) const;
};

} // namespace conv
