#pragma once

#include "conv/Plan/Formulation.h"
#include "conv/Problem/Math.h"

namespace conv {

struct WgmmaFormulation : Formulation {
  /// Whether its images lie as they were given, so that threads may have to gather them.
  bool mayGather = false;
  /// Whether it only serves to let a patch slide.
  bool mustSlide = false;
};

/// The ways to put `problem` to wgmma, before rows and columns are exchanged.
std::vector<WgmmaFormulation> wgmmaFormulations(const Problem &problem, Math math);

} // namespace conv
