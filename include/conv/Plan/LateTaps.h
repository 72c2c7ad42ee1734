// A layer with few filters leaves a matrix product nearly without columns, and loads each pixel
// again for each tap. Its sum can be taken in two launches instead:
//
//   products[k, r, i] = sum(c) x[c, i] w[k, c, r]      y[k, o] = sum(r) products[k, r, o + r - pad]
//
// The first has the taps as further columns, and reads the image once, in aligned runs.
#pragma once

#include "conv/Plan/Regrouping.h"

#include <span>

namespace conv {

/// Leaves the taps of `windows` to a second launch. They must be summed over, in a nest that has
/// neither phases nor a gather.
void sumTapsLate(Formulation &formulation, std::span<const WindowAxes> windows);

} // namespace conv
