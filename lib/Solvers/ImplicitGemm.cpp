// The convolution as one matrix product whose inputs are gathered as they are loaded. It serves
// every problem on every target.
#include "Solvers.h"
#include "conv/Plan/LateTaps.h"

namespace conv {

/// Matrix instructions outrun loads of single elements, so a copy that allows wide ones may pay.
static std::vector<Formulation> widelyLoaded(const Staging &plain, Math math) {
  bool sumsWeights = plain.problem.direction == Direction::BackwardWeights;
  Staging repacked = plain;
  for (Operand input : inputsOf(plain.problem.direction))
    repacked.alignChannelsLast(input);
  std::vector<Formulation> forms;
  if (!repacked.plan.launches.empty()) {
    if (sumsWeights)
      repacked.sumChannelsLast();
    forms = formulate("-repack", repacked, math);
  }
  if (plain.canFoldWidth()) {
    Staging folded = plain;
    if (sumsWeights)
      folded.alignChannelsLast(Operand::Y);
    folded.foldWidth(kFullAlignment);
    std::ranges::move(formulate("-fold", folded, math), std::back_inserter(forms));
  }
  return forms;
}

/// Few filters are joined as columns by the taps of the innermost axes.
static std::vector<Formulation> withLateTaps(const Staging &plain) {
  constexpr int64_t kFewFilters = 8, kMostColumns = 64;
  const Formulation whole = plain.formulation("", Phases::Apart);
  int64_t columns = whole.nest.volumeOf(Role::Column).typical();
  if (plain.problem.direction == Direction::BackwardWeights || columns > kFewFilters ||
      !whole.nest.axesOf(Role::Phase).empty() || !channelAxisOf(whole.nest, Role::Reduction))
    return {};
  std::vector<WindowAxes> windows = windowsOf(whole.nest);
  std::vector<Formulation> forms;
  for (size_t count = 1; count <= windows.size(); ++count) {
    std::span late = std::span(windows).last(count);
    columns *= whole.nest[late.front().tap].extent.typical();
    if (columns > kMostColumns)
      break;
    sumTapsLate(forms.emplace_back(whole), late);
    forms.back().suffix = concat("-late", count);
  }
  return forms;
}

static std::vector<Candidate> implicitGemmCandidates(const Context &at) {
  std::vector<Candidate> candidates;
  Staging staging(at.problem);
  for (const Formulation &form : formulate("", staging, at.math))
    addContractionsBothWays(candidates, form, at.target, at.math);
  // Where there is wgmma, its solver makes better use of the same copies.
  if (ElementType type = at.problem.inputType();
      isHalf(type) && at.target.matrixInstructionFor(type) && !at.target.hasWgmma())
    for (const Formulation &form : widelyLoaded(staging, at.math))
      addContractionsBothWays(candidates, form, at.target, at.math);
  // NVIDIA's rates are fitted to timings, which have none of these.
  if (at.target.isAmd() && at.target.matrixInstructionFor(at.problem.inputType()))
    for (const Formulation &form : withLateTaps(staging))
      addContractionsBothWays(candidates, form, at.target, at.math);
  // The CPU's tasks transpose their part of the filter, which a constant one can be spared.
  if (const Problem &normal = staging.problem;
      !at.target.isGpu() && normal.hasConstantFilter && normal.direction == Direction::Forward &&
      normal.w.extents[0] > 1 && normal.w.strides[0] != 1) {
    Staging repacked = staging;
    repacked.putFiltersLast();
    for (const Formulation &form : formulate("-repack", repacked, at.math))
      addContractionsBothWays(candidates, form, at.target, at.math);
  }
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
