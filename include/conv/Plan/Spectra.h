// Winograd and FFT convolution: both inputs are transformed tile by tile into the workspace, each
// point is one matrix product over the channels, and the products are transformed back.
#pragma once

#include "conv/Plan/Correlation.h"
#include "conv/Plan/Formulation.h"

namespace conv {

struct SpectralForm {
  Basis basis;
  std::vector<Cut> cuts;
  /// The images that the workspace holds at once. The weight gradient takes the whole batch.
  int64_t images = 1;
  /// What the transformed inputs are stored as. Their products are f32.
  ElementType type = ElementType::F32;
};

Formulation throughSpectra(const Correlation &correlation, const SpectralForm &form);

} // namespace conv
