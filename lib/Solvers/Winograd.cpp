// Winograd's minimal filtering, for any target, stride, dilation and filter size.
#include "Spectral.h"
#include "conv/Plan/Regrouping.h"
#include "conv/Schedule/Hopper.h"

namespace conv {

/// wgmma transforms the images along their width as it multiplies them, in their own type. That
/// does not pay in TF32, nor where the images would have to be copied.
static void addFusedCandidates(std::vector<Candidate> &candidates, const Context &at) {
  if (at.problem.direction == Direction::BackwardWeights)
    return;
  Formulation form = Staging(at.problem).formulation("-f2.3", Phases::Apart);
  std::vector<WindowAxes> windows = windowsOf(form.nest);
  if (windows.empty() || !canBand(form.nest, windows.back()) ||
      form.nest[windows.back().tap].extent != kWinogradTaps ||
      !channelAxisOf(form.nest, Role::Reduction))
    return;
  transformFilter(form, windows.back());
  addWgmmaContractions(candidates, form,
                       withClusters(form.nest, winogradTiles(form.nest), at.target.computeUnits),
                       at.target);
}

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
  if (at.math.isRelaxed && at.target.hasWgmma() && isHalf(type))
    addFusedCandidates(candidates, at);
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
