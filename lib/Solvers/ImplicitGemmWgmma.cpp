// Implicit GEMM on Hopper's TMA and wgmma. Inputs that TMA cannot load as they lie are copied
// first.
#include "Solvers.h"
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

/// The group counts that make merged groups as wide as a line of 16 to 64 channels.
static Extents usefulMerges(const Problem &problem) {
  int64_t groups = problem.conv.groups;
  int64_t channels = std::max(problem.w.extents[1], problem.w.extents[0] / groups);
  Extents counts;
  for (int64_t count = 2; count * channels <= 64 && count <= groups; ++count)
    if (groups % count == 0 && (count == groups || count * channels % 16 == 0))
      counts.push_back(count);
  return counts;
}

/// Lays `input` out as wgmma takes it. Where it cannot transpose, that is along the reduction.
static void align(Staging &staging, Operand input) {
  Direction direction = staging.problem.direction;
  bool sumsChannels = direction == Direction::Forward ||
                      (direction == Direction::BackwardData && input == Operand::Y);
  if (sumsChannels || wgmmaTransposes(staging.problem.inputType()))
    staging.alignChannelsLast(input);
  else
    staging.alignOutermostLast(input);
}

static std::vector<Formulation> formulations(const Problem &problem, Math math) {
  std::vector<Formulation> forms;
  auto add = [&](const std::string &suffix, const Staging &staging) {
    std::ranges::move(formulate(suffix, staging, math), std::back_inserter(forms));
  };
  const Staging plain(problem);
  // The weight gradient moves last, since a split extends the last buffer of the workspace.
  auto aligned = [&](std::optional<Operand> except = std::nullopt) {
    Staging staging = plain;
    for (Operand input : inputsOf(plain.problem.direction))
      if (input != except)
        align(staging, input);
    return staging;
  };

  add("", plain);
  Staging repacked = aligned();
  if (problem.direction == Direction::BackwardWeights)
    repacked.sumChannelsLast();
  if (!repacked.plan.launches.empty() || repacked.gather)
    add("-repack", repacked);
  // The phases of a stride would each store single elements into rows of pixels.
  const PlacedProblem &normal = plain.problem;
  if (normal.direction == Direction::BackwardData && normal.x.strides[1] != 1 &&
      normal.conv.windows.back().stride > 1) {
    repacked.writeChannelsLast();
    add("-unpack", repacked);
  }
  auto addFolded = [&](const std::string &suffix, const auto &fold) {
    Staging folded = plain;
    if (problem.direction == Direction::BackwardWeights)
      folded.alignChannelsLast(Operand::Y);
    fold(folded);
    add(suffix, folded);
  };
  if (plain.canFoldWidth())
    addFolded("-fold", [](Staging &it) { it.foldWidth(kFullAlignment); });
  // The zeros that pad a filter are only dropped from its gradient, and multiply nothing.
  bool mayPadFilter = !math.isLocal || problem.direction == Direction::BackwardWeights;
  if (plain.canFoldStrides() && (mayPadFilter || plain.stridesFoldEvenly()))
    addFolded("-depth", [](Staging &it) { it.foldStrides(); });
  for (int64_t count : mayPadFilter ? usefulMerges(plain.problem) : Extents()) {
    Staging merged = aligned(Operand::W);
    merged.mergeGroups(count);
    add(concat("-merge", count), merged);
  }
  return forms;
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
  std::vector<Candidate> candidates;
  for (Formulation &form : formulations(at.problem, at.math)) {
    addTiledCandidates(candidates, form, hopperTiles(form.nest), fit, target);
    form.nest = swapped(form.nest);
    form.suffix += "-swap";
    addTiledCandidates(candidates, form, hopperTiles(form.nest), fit, target);
  }
  return candidates;
}

const Solver &implicitGemmWgmmaSolver() {
  static const Solver solver{"ImplicitGemmWgmma",
                             Algorithm::ImplicitGEMM,
                             {kIsConvolution, kHasWgmma, kHalfPrecision},
                             wgmmaCandidates,
                             "no tile can load these operands, even repacked; TMA needs channels "
                             "in lines of 16 bytes, strides of at most 8, and several pixels"};
  return solver;
}

} // namespace conv
