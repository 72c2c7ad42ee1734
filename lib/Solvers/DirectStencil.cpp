// The convolution as it is written, with a patch of the input reused across taps in registers. It
// is right for any shape, and wins where a matrix tile would be mostly empty: depthwise layers,
// small groups and few channels.
#include "Solvers.h"

namespace conv {

static std::vector<Candidate> stencilCandidates(const Context &at) {
  Staging staging(at.problem);
  std::vector<Candidate> candidates;
  auto add = [&](const std::string &suffix) {
    Formulation form = staging.formulation(suffix, Phases::AsColumns);
    if (forbidsAbsentTaps(at.math, staging, form.nest))
      maskAbsentTaps(form.nest);
    std::ranges::move(registerTileCandidates(form, at.target), std::back_inserter(candidates));
  };
  add("");
  // Threads and lanes that follow the channels want their weights side by side.
  const Problem &normal = staging.problem;
  if (normal.y.strides[1] == 1 && normal.w.extents[0] > 1 && normal.w.strides[0] != 1) {
    staging.putFiltersLast();
    add("-repack");
  }
  return candidates;
}

const Solver &directStencilSolver() {
  static const Solver solver{
      "DirectStencil", Algorithm::Direct, {kIsConvolution}, stencilCandidates};
  return solver;
}

} // namespace conv
