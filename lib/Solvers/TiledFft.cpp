// FFT convolution by overlap and save: any image in tiles, and any filter in parts.
#include "Spectral.h"
#include "conv/Plan/LongSpectra.h"
#include "conv/Schedule/LongTransform.h"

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

/// With the most images at a turn that fit in `bytes`, or else with one.
static Formulation longSpectraWithin(const Correlation &correlation, const Cut &cut,
                                     int64_t bytes) {
  const Axis &batch = correlation.nest[kImageAxis];
  int64_t all = batch.extent.typical();
  for (int64_t images = all;; images = evenPiece(all, images * 3 / 4)) {
    Formulation formulation = throughLongSpectra(correlation, cut, images);
    formulation.suffix =
        concat("-l", cut.points, images < all ? concat("-turns", ceilDiv(all, images)) : "");
    if (formulation.before.workspaceBytes.typical() <= bytes || images == 1 ||
        !batch.isParallel() || !batch.extent.isConstant())
      return formulation;
  }
}

/// Transforms along one axis alone, where short ones would cut its taps into many parts.
static void addLongCandidates(std::vector<Candidate> &candidates, Correlation correlation,
                              const Target &target) {
  constexpr int64_t kMostOverShorter = 32;
  auto shorterOf = [](const Correlation::Along &along) {
    return std::min(Size(along.pixels).typical(), Size(along.taps).typical());
  };
  Correlation::Along along = std::ranges::max(correlation.axes, {}, shorterOf);
  correlation.axes = {along};
  int64_t shorter = shorterOf(along), window = Size(along.pixels + along.taps - 1).typical();
  int64_t longest = LongTransformSchedule::longestOn(target), most = target.maxAllocation / 8;
  if (shorter <= kLongestFourier)
    return;
  for (int64_t length = kShortestLongFourier; length <= longest; length *= 2) {
    if (length <= shorter && length < longest)
      continue;
    Formulation formulation = longSpectraWithin(correlation, longCut(along, length), most);
    if (formulation.before.workspaceBytes.typical() <= most)
      std::ranges::move(registerTileCandidates(formulation, target),
                        std::back_inserter(candidates));
    if (length >= std::min(window, kMostOverShorter * shorter))
      break;
  }
}

/// An image of unknown shape may be smaller than a long tile. Past a few filters' lengths, a tile
/// has little overlap left to save.
static int64_t longestWorthRisking(const Correlation &correlation,
                                   const Correlation::Along &along) {
  constexpr int64_t kFiltersInTile = 4;
  if (correlation.axes.size() == 1 || (along.pixels * along.taps).isConstant())
    return kLongestFourier;
  return kFiltersInTile * (along.taps.isConstant() ? along.taps : along.pixels).typical();
}

static std::vector<Candidate> tiledFftCandidates(const Context &at) {
  Correlation correlation(at.problem);
  std::vector<Candidate> candidates;
  std::vector<Cut> previous;
  // Short transforms waste more on overlap, but the filters' spectra are smaller.
  for (int64_t longest : {int64_t{12}, int64_t{18}, kLongestFourier}) {
    SpectralForm form{Basis::Fourier};
    for (const Correlation::Along &along : correlation.axes)
      form.cuts.push_back(
          bestCut(along, std::min(longest, longestWorthRisking(correlation, along))));
    if (std::exchange(previous, form.cuts) != form.cuts)
      addSpectralCandidates(candidates, correlation, form, at.target);
  }
  addLongCandidates(candidates, correlation, at.target);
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
