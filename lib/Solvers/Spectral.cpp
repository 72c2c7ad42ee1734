#include "Spectral.h"

#include "conv/Schedule/Hopper.h"

namespace conv {

/// "-f4.3x4.3" is Winograd's F(4, 3) along two axes, and "-l32x32" a Fourier transform's lengths.
static std::string suffixOf(const SpectralForm &form, int64_t turns) {
  std::vector<std::string> cuts;
  cuts.reserve(form.cuts.size());
  bool isFourier = form.basis == Basis::Fourier;
  for (const Cut &cut : form.cuts)
    cuts.push_back(isFourier ? concat(cut.points) : concat(cut.pixels, ".", cut.taps));
  return concat(isFourier ? "-l" : "-f", join(cuts, "x"),
                form.type == ElementType::F32 ? "" : "-half",
                turns > 1 ? concat("-turns", turns) : "");
}

static bool anyTapMeetsInput(const Window &window, int64_t inputs, int64_t taps, int64_t outputs) {
  // The first tap past the padding decides, so the padding bounds this loop.
  for (int64_t tap = 0; tap < taps && tap * window.dilation - window.padLow < inputs; ++tap) {
    int64_t start = tap * window.dilation - window.padLow;
    int64_t output = ceilDiv(std::max<int64_t>(-start, 0), window.stride);
    if (output < outputs && start + output * window.stride < inputs)
      return true;
  }
  return false;
}

Objection checkMeetsInput(const Context &at) {
  const Problem &normal = at.normal;
  // A tap that meets the smallest image meets every larger one.
  for (size_t dim = 2; dim < normal.x.rank(); ++dim)
    if (!anyTapMeetsInput(normal.conv.windows[dim - 2], normal.x.extentOf(dim).bounds().low,
                          normal.w.extents[dim], normal.y.extentOf(dim).bounds().low))
      return concat("along spatial axis ", dim - 2, " every tap falls on padding");
  return std::nullopt;
}

Formulation withinBytes(const Correlation &correlation, SpectralForm form, int64_t bytes) {
  const Axis &batch = correlation.nest[kImageAxis];
  for (int64_t most = batch.extent;; most = form.images * 3 / 4) {
    form.images = evenPiece(batch.extent, most);
    Formulation formulation = throughSpectra(correlation, form);
    formulation.suffix = suffixOf(form, ceilDiv(batch.extent, form.images));
    if (formulation.before.workspaceBytes <= bytes || form.images == 1 || !batch.isParallel())
      return formulation;
  }
}

/// Products of f32 take plain multiply-adds or, on wgmma, three products of TF32.
static void addProducts(std::vector<Candidate> &candidates, Formulation formulation,
                        const Correlation &correlation, const Target &target) {
  addContractions(candidates, formulation, target);
  // Narrower layers have wgmma without the spectra, which would hardly ever win.
  if (!target.hasWgmma() || correlation.nest.inputs[0].type != ElementType::F32)
    return;
  for (const char *suffix : {"", "-swap"}) {
    formulation.suffix += suffix;
    std::vector<Tile> tiles = triplingTiles(formulation.nest);
    std::erase_if(tiles, [](const Tile &tile) { return tile.slides; });
    addWgmmaContractions(candidates, formulation, tiles, target);
    formulation.nest = swapped(formulation.nest);
  }
}

/// The mean number of pieces near the typical `extent`, over the number right at it.
static double luckOf(const Size &extent, int64_t piece) {
  return expectedPieces(extent, piece) / ceilDiv(extent.typical(), piece);
}

/// Sizes that are arguments take one turn, so the workspace bounds them.
static void addGeneralCandidates(std::vector<Candidate> &candidates, const Correlation &correlation,
                                 SpectralForm form, const Target &target) {
  constexpr int64_t kMostOnGpu = int64_t{4} << 30, kMostOnCpu = 256 << 20;
  int64_t most = std::min(target.isGpu() ? kMostOnGpu : kMostOnCpu, target.maxAllocation / 8);
  form.images = kSaturated;
  Formulation formulation = throughSpectra(correlation, form);
  formulation.suffix = suffixOf(form, 1);
  Plan &plan = formulation.before;
  plan.limits.push_back({"the bytes of the spectra", plan.workspaceBytes, most});
  if (plan.workspaceBytes.typical() > most / 2)
    return;
  size_t first = candidates.size();
  addProducts(candidates, formulation, correlation, target);
  for (Candidate &candidate : std::span(candidates).subspan(first))
    for (size_t i = 0; i < form.cuts.size(); ++i)
      candidate.estimateUs *= luckOf(correlation.axes[i].pixels, form.cuts[i].pixels) *
                              luckOf(correlation.axes[i].taps, form.cuts[i].taps);
}

void addSpectralCandidates(std::vector<Candidate> &candidates, const Correlation &correlation,
                           const SpectralForm &form, const Target &target) {
  const Nest &nest = correlation.nest;
  if (!(nest.parallelVolume() * nest.volumeOf(Role::Reduction)).isConstant())
    return addGeneralCandidates(candidates, correlation, form, target);
  constexpr int64_t kAmpleBytes = 1 << 30, kCachedBytes = 16 << 20;
  int64_t most = target.maxAllocation / 8, larger = kSaturated;
  for (int64_t bytes : {std::min(kAmpleBytes, most), kCachedBytes}) {
    Formulation formulation = withinBytes(correlation, form, bytes);
    int64_t needed = formulation.before.workspaceBytes;
    if (needed <= most && needed < larger)
      addProducts(candidates, formulation, correlation, target);
    larger = needed;
  }
}

} // namespace conv
