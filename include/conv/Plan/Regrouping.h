// Rewrites of a convolution's nest that move work between its rows, columns and reduction, so that
// a layer with few channels fills a matrix product.
#pragma once

#include "conv/Plan/Formulation.h"

namespace conv {

/// A dimension of an input whose index is a pixel plus a multiple of a tap.
struct WindowAxes {
  size_t input = 0, dim = 0;
  AxisId pixel, tap;
};

/// Those at unit stride, from the outermost dimension in memory inwards.
std::vector<WindowAxes> windowsOf(const Nest &nest);

/// The longest axis of the reduction, or of the columns, that is no tap of a window.
std::optional<AxisId> channelAxisOf(const Nest &nest, Role role);

/// Makes `axis` count blocks of `size`, and a new axis the place in a block. The output's bounds
/// must drop whatever the last block has too many.
void splitAxis(Nest &nest, AxisId axis, int64_t size);

/// In a weight gradient, sum(o) dy[o] x[o + r] is sum(i) dy[i - r] x[i]. So the taps of `window`
/// move to the other side of the product, at no cost in multiplications.
void moveTaps(Nest &nest, const WindowAxes &window);

/// Whether the taps of `window` are summed over, one apart, and index the filter by themselves.
bool canBand(const Nest &nest, const WindowAxes &window);
/// Copies the filter, with its lines along the image's and its columns in the order of the output.
void materializeFilter(Formulation &formulation);

struct Band {
  WindowAxes window;
  int64_t count = 1;
};

/// Makes each `count` neighbouring pixels columns of one row. They share their loads of the image,
/// and the filter becomes a banded matrix, which is copied to the workspace with its zeros.
void band(Formulation &formulation, std::initializer_list<Band> bands);

/// The same for a weight gradient: each `count` neighbouring pixels become rows, and meet all
/// the places that they read. The gradient is the sums along the diagonals of that product.
void sumDiagonals(Formulation &formulation, const WindowAxes &window, int64_t count);

} // namespace conv
