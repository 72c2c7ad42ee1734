// The convolution as one matrix product whose inputs are gathered as they are loaded. It serves
// every problem on every target.
#include "Solvers.h"

namespace conv {

static std::vector<Candidate> candidates(const Context &at) {
  std::vector<Candidate> candidates;
  for (const Formulation &form : formulate("", Staging(at.problem)))
    addContractionsBothWays(candidates, form, at.target, at.math);
  return candidates;
}

const Solver &implicitGemmSolver() {
  static const Solver solver{"ImplicitGemm", Algorithm::ImplicitGEMM, {kIsConvolution}, candidates};
  return solver;
}

} // namespace conv
