// Implicit GEMM on Hopper's TMA and wgmma. Inputs that TMA cannot load as they lie are copied
// first, or gathered by threads.
#include "Solvers.h"
#include "WgmmaFormulations.h"
#include "conv/Problem/Parallel.h"
#include "conv/Schedule/Hopper.h"

namespace conv {

constexpr Clause kHasWgmma{"has-wgmma", "only sm_90a has the wgmma instructions",
                           [](const Context &at) {
                             return require(at.target.hasWgmma(), "the target is ", at.target.name);
                           }};

constexpr Clause kHalfPrecision{
    "half-precision", "wgmma takes f32 only as TF32, under relaxed math", [](const Context &at) {
      ElementType type = at.problem.inputType();
      return require(type != ElementType::F32 || at.math.isRelaxed, "the operands are ",
                     nameOf(type));
    }};

static std::vector<Tile> tilesFor(const WgmmaFormulation &form) {
  std::vector<Tile> tiles = hopperTiles(form.nest);
  if (form.mayGather)
    std::ranges::copy(gatheringTiles(form.nest), std::back_inserter(tiles));
  std::erase_if(tiles, [&](const Tile &tile) { return form.mustSlide && !tile.slides; });
  return tiles;
}

static std::vector<Candidate> wgmmaCandidates(const Context &at) {
  const Target &target = at.target;
  auto fit = [&](const Nest &nest, const Tile &tile) -> std::optional<TileFit> {
    std::optional<HopperSchedule> schedule = HopperSchedule::of(nest, tile, target);
    if (!schedule)
      return std::nullopt;
    return TileFit{schedule->tasks(nest), schedule->reduction.tiles(),
                   tile.depth * schedule->taps(), tile.resident * target.computeUnits,
                   [schedule = std::move(*schedule)](const Nest &split, const Target &priced) {
                     return schedule.clocks(split, priced);
                   }};
  };
  std::vector<WgmmaFormulation> forms = wgmmaFormulations(at.problem, at.math);
  std::vector<std::vector<Candidate>> lists(2 * forms.size());
  inParallel(lists.size(), [&](size_t number) {
    WgmmaFormulation form = forms[number / 2];
    if (number % 2 == 1) {
      form.nest = swapped(form.nest);
      form.suffix += "-swap";
    }
    addTiledCandidates(lists[number], form, tilesFor(form), fit, target);
  });
  std::vector<Candidate> candidates;
  for (std::vector<Candidate> &list : lists)
    std::ranges::move(list, std::back_inserter(candidates));
  return candidates;
}

const Solver &implicitGemmWgmmaSolver() {
  static const Solver solver{"ImplicitGemmWgmma",
                             Algorithm::ImplicitGEMM,
                             {kIsConvolution, kHasWgmma, kHalfPrecision},
                             wgmmaCandidates,
                             "no tile fits a multiprocessor with these operands"};
  return solver;
}

} // namespace conv
