// The convolution as one matrix product whose inputs are gathered as they are loaded. It serves
// every problem on every target.
#include "Solvers.h"

namespace conv {

static std::vector<Candidate> implicitGemmCandidates(const Context &at) {
  std::vector<Candidate> candidates;
  Staging staging(at.problem);
  for (const Formulation &form : formulate("", staging, at.math))
    addContractionsBothWays(candidates, form, at.target, at.math);
  // The CPU packs a run of channels at a time, and a few channels make short runs.
  if (!at.target.isGpu() && staging.canFoldWidth()) {
    staging.foldWidth(/*alignment=*/1);
    addContractionsBothWays(candidates, staging.formulation("-fold", Phases::Apart), at.target,
                            at.math);
  }
  return candidates;
}

const Solver &implicitGemmSolver() {
  static const Solver solver{
      "ImplicitGemm", Algorithm::ImplicitGEMM, {kIsConvolution}, implicitGemmCandidates};
  return solver;
}

} // namespace conv
