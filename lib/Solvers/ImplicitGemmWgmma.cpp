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
    "half-precision", "wgmma takes f32 as TF32, or in parts that turn an infinity into a NaN",
    [](const Context &at) {
      ElementType type = at.problem.inputType();
      return require(type != ElementType::F32 || at.math.isRelaxed || !at.math.isLocal,
                     "the operands are ", nameOf(type), ", and the math is ", nameOf(at.math));
    }};

static std::vector<Tile> tilesFor(const WgmmaFormulation &form, Math math) {
  bool triples = form.nest.inputs[0].type == ElementType::F32 && !math.isRelaxed;
  std::vector<Tile> tiles = triples ? triplingTiles(form.nest) : hopperTiles(form.nest);
  if (form.mayGather && !triples)
    std::ranges::copy(gatheringTiles(form.nest), std::back_inserter(tiles));
  std::erase_if(tiles, [&](const Tile &tile) { return form.mustSlide && !tile.slides; });
  return tiles;
}

static std::vector<Candidate> wgmmaCandidates(const Context &at) {
  std::vector<WgmmaFormulation> forms = wgmmaFormulations(at.problem, at.math);
  std::vector<std::vector<Candidate>> lists(2 * forms.size());
  inParallel(lists.size(), [&](size_t number) {
    WgmmaFormulation form = forms[number / 2];
    if (number % 2 == 1) {
      form.nest = swapped(form.nest);
      form.suffix += "-swap";
    }
    addWgmmaContractions(lists[number], form,
                         withClusters(form.nest, tilesFor(form, at.math), at.target.computeUnits),
                         at.target);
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
