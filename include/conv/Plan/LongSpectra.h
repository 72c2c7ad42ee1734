// FFT convolution along one axis, with transforms of hundreds to millions of points.
//
// A transform is a few passes of short ones, with a turn of phase between them (Cooley and Tukey).
// The first takes 32 real positions to 17 complex points, and the others are complex. Points stay
// in the order that the passes leave them in, since they are only multiplied one by one.
#pragma once

#include "conv/Plan/Correlation.h"
#include "conv/Plan/Formulation.h"

namespace conv {

constexpr int64_t kFirstRadix = kLongestFourier, kFirstPoints = kFirstRadix / 2 + 1;
/// The last pass is at least as long as the widest vector.
constexpr int64_t kLeastLastRadix = 16, kShortestLongFourier = kFirstRadix * kLeastLastRadix;
constexpr int64_t kLongestLongFourier = int64_t{1} << 20;

constexpr int64_t longPointsOf(int64_t length) { return length / kFirstRadix * kFirstPoints; }
/// The length of a transform's nest if it is a long one, and else zero.
int64_t longLengthOf(const Nest &nest);
/// The lengths of the passes.
Extents radicesOf(int64_t length);

/// The cut with the fewest tiles and parts.
Cut longCut(const Correlation::Along &along, int64_t length);
/// `correlation` has one axis. The product is elementwise along the points, which are contiguous.
Formulation throughLongSpectra(const Correlation &correlation, const Cut &cut, int64_t images);

} // namespace conv
