// FFT convolution by overlap and save: any image in tiles, and any filter in parts.
#include "Spectral.h"

namespace conv {

/// The length of at most `longest` with the fewest points in all, and the shorter of two that tie.
static Cut bestCut(const Correlation::Along &along, int64_t longest) {
  Cut best = along.fourierCut(8);
  for (int64_t length : {12, 16, 18, 24, 32})
    if (Cut cut = along.fourierCut(length);
        length <= longest && along.pointsInAll(cut) < along.pointsInAll(best))
      best = cut;
  return best;
}

static std::vector<Candidate> tiledFftCandidates(const Context &at) {
  Correlation correlation(at.problem);
  std::vector<Candidate> candidates;
  std::vector<Cut> previous;
  // Short transforms waste more on overlap, but the filters' spectra are smaller.
  for (int64_t longest : {int64_t{12}, int64_t{18}, kLongestFourier}) {
    SpectralForm form{Basis::Fourier};
    for (const Correlation::Along &along : correlation.axes)
      form.cuts.push_back(bestCut(along, longest));
    if (std::exchange(previous, form.cuts) != form.cuts)
      addSpectralCandidates(candidates, correlation, form, at.target);
  }
  return candidates;
}

const Solver &tiledFftSolver() {
  static const Solver solver{"TiledFft",
                             Algorithm::FFT,
                             {kIsConvolution, kFloatingPoint, kHasTiles, kMeetsInput},
                             tiledFftCandidates,
                             kSpectraTooLarge};
  return solver;
}

} // namespace conv
