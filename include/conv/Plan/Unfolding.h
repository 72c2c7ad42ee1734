// The convolution as explicit matrix products, with the copies that unfold and fold its windows.
#pragma once

#include "conv/Plan/Formulation.h"

namespace conv {

enum class Unfolding : uint8_t {
  /// The tensors are multiplied where they lie.
  None,
  /// im2col or, for the data gradient, col2im: the workspace holds one image's matrix.
  PerImage,
  /// The workspace holds the matrix of the whole batch, channels first.
  WholeBatch,
};

/// Uses no workspace but that matrix. Sums that outlive a launch go to the scratch.
Formulation unfolded(const Problem &problem, Unfolding unfolding);

} // namespace conv
