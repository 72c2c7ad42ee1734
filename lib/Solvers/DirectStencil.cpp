// The convolution as it is written, with a patch of the input reused across taps in registers. It
// is right for any shape, and wins where a matrix tile would be mostly empty: depthwise layers,
// small groups and few channels.
#include "Solvers.h"

namespace conv {

static std::vector<Candidate> candidates(const Context &at) {
  return blockedCandidates(Staging(at.problem).formulation("", Phases::AsColumns), at.target);
}

const Solver &directStencilSolver() {
  static const Solver solver{"DirectStencil", Algorithm::Direct, {kIsConvolution}, candidates};
  return solver;
}

} // namespace conv
