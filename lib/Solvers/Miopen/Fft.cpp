// MIOpen's FFT: one transform for each whole plane, of four sizes.
#include "../Spectral.h"
#include "AmdCost.h"
#include "Miopen.h"

namespace conv::miopen {

constexpr Clause kIsFiveByFive{"5x5-pad-2", "it is for that filter alone", [](const Context &at) {
                                 Extents filter = at.normal.w.spatialExtents();
                                 return filter == Extents{5, 5}
                                            ? requireAll(at, "pads", &Window::padLow, 2)
                                            : concat("the filter is ", describe(filter));
                               }};

constexpr Clause kKnownPlane{
    "plane-size", "it has transforms for squares of 7, 14, 27 and 28", [](const Context &at) {
      Extents plane = at.normal.x.spatialExtents();
      return require(plane[0] == plane[1] &&
                         std::ranges::count(std::array{7, 14, 27, 28}, plane[0]) > 0,
                     "the image is ", describe(plane));
    }};

constexpr Clause kFewPlanes{
    "batch-and-filters", "it takes at most 512 of each", [](const Context &at) {
      return requireAtMost({{"N", at.normal.y.extents[0]}, {"K", at.normal.y.extents[1]}}, 512);
    }};

constexpr Clause kPlanesInSixteens{
    "planes-in-16s", "it transforms 16 planes at a time", [](const Context &at) {
      int64_t n = at.normal.x.extents[0], c = at.normal.x.extents[1], k = at.normal.y.extents[1];
      return requireMultiples({{"N * C", n * c}, {"K * C", k * c}, {"N * K", n * k}}, 16);
    }};

static int64_t lengthOf(const Context &at) {
  int64_t side = at.normal.x.extents[2];
  return side == 7 ? 12 : side == 14 ? 18 : 32;
}

static int64_t pointsOf(const Context &at) { return lengthOf(at) * (lengthOf(at) / 2 + 1); }

/// Two equal halves of complex f32, in which each spectrum has 64 elements of padding to a point.
static int64_t fftWorkspace(const Context &at) {
  KernelView it = KernelView::of(at.normal);
  return product({16, pointsOf(at), std::max((it.n + it.k) * it.c + 128, it.n * it.k + 64)});
}

static std::vector<Candidate> fftCandidates(const Context &at) {
  Cut cut{at.normal.x.extents[2], 5, lengthOf(at)};
  Formulation form =
      withinBytes(Correlation(at.problem), {Basis::Fourier, {cut, cut}}, fftWorkspace(at));
  form.before.sumsBuffer = kScratchBuffer;
  form.splitsFreely = false;
  std::vector<Candidate> candidates;
  addContractions(candidates, form, at.target);
  return candidates;
}

std::span<const Solver> fftSolvers() {
  static const Solver solver{
      "fft",
      Algorithm::FFT,
      miopenClauses({kNotWeights, kTwoAxes, kF32, kOneGroup, kNoDilation, kEvenPads, kIsFiveByFive,
                     kUnitStride, kKnownPlane, kFewPlanes, kPlanesInSixteens}),
      fftCandidates,
      "",
      fftWorkspace,
      [](const Context &at) { return fftTimeUs(at, pointsOf(at)); }};
  return {&solver, 1};
}

} // namespace conv::miopen
