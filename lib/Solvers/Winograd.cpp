// Winograd's minimal filtering, for any target, stride, dilation and filter size.
#include "Spectral.h"

namespace conv {

static std::vector<Candidate> winogradCandidates(const Context &at) {
  Correlation correlation(at.problem);
  ElementType type = at.problem.inputType();
  // Eight points err by up to 2e-5, which only the bound of strict f32 notices.
  int64_t mostPoints = at.math.isRelaxed || type != ElementType::F32 ? kMostWinogradPoints : 6;

  std::vector<Candidate> candidates;
  std::vector<Cut> previous;
  for (int64_t points = 4; points <= mostPoints; points += 2) {
    SpectralForm form{Basis::Winograd};
    for (const Correlation::Along &along : correlation.axes)
      form.cuts.push_back(along.winogradCut(points));
    if (std::exchange(previous, form.cuts) == form.cuts)
      continue;
    addSpectralCandidates(candidates, correlation, form, at.target);
    form.type = type;
    if (at.math.isRelaxed && isHalf(type) && at.target.matrixInstructionFor(type) && points <= 6)
      addSpectralCandidates(candidates, correlation, form, at.target);
  }
  return candidates;
}

const Solver &winogradSolver() {
  static const Solver solver{"Winograd",
                             Algorithm::Winograd,
                             {kIsConvolution, kFloatingPoint, kHasTiles, kMeetsInput},
                             winogradCandidates,
                             kSpectraTooLarge};
  return solver;
}

} // namespace conv
