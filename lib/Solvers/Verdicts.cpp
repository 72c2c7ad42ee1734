// Judging one solver: whether it applies, and whether it may compete.
#include "Solvers.h"
#include "conv/Solvers/Selection.h"

#include <cmath>
#include <iomanip>

namespace conv {

static std::vector<Candidate> sorted(std::vector<Candidate> candidates) {
  std::ranges::stable_sort(candidates, {}, &Candidate::estimateUs);
  return candidates;
}

static std::vector<Candidate> generatedCandidates(const Solver &solver, const Context &at) {
  if (at.problem.y.extents[0] > 0)
    return sorted(solver.candidates(at));
  return {{"empty", at.target.launchUs, 0, 0,
           [problem = at.problem] { return planEmptyBatch(problem); }}};
}

/// MIOpen's rules hold for problems that we cannot compile too, so those fail only when planned. On
/// an AMD card a solver has one config, which MIOpen's policy prices as MIOpen's own kernels.
static std::vector<Candidate> miopenCandidates(const Solver &solver, const Context &at,
                                               Policy policy) {
  int64_t workspace = solver.miopenWorkspace(at);
  std::string obstacle = firstFailure(generationClauses(), at);
  if (obstacle.empty() && (!at.target.isAmd() || policy == Policy::Auto)) {
    std::vector<Candidate> candidates = generatedCandidates(solver, at);
    if (at.target.isAmd() && !candidates.empty()) {
      candidates.resize(1);
      candidates[0].config = "default";
    }
    for (Candidate &candidate : candidates)
      candidate.workspaceBytes = workspace;
    return candidates;
  }
  return {{"default", solver.miopenTimeUs(at), workspace, 0,
           [&solver, obstacle, problem = at.problem, target = at.target, math = at.math] {
             if (!obstacle.empty())
               refuse(solver.name, " cannot be compiled: ", obstacle);
             return generatedCandidates(solver, {problem, target, math}).front().plan();
           }}};
}

/// The switch that leaves `solver` out, if there is one and it is off.
static std::optional<Switch> switchedOff(const Solver &solver, const Context &at) {
  constexpr std::array kByAlgorithm{Switch::Winograd, Switch::Direct,       Switch::Fft,
                                    Switch::Gemm,     Switch::ImplicitGemm, Switch::Scgemm};
  Switch which = kByAlgorithm.at(static_cast<size_t>(solver.algorithm));
  bool isConvolution = at.problem.direction != Direction::BackwardBias;
  return isConvolution && at.target.switches.isOff(which) ? std::optional(which) : std::nullopt;
}

/// Only the H100's rates are measured. Elsewhere a dense 16-bit layer leaves the matrix
/// instructions for plain multiply-adds only on an estimate that is far ahead, or on Find's word.
static double handicapOf(const Solver &solver, const Context &at) {
  constexpr double kFarAhead = 3;
  ElementType type = at.problem.inputType();
  // Under relaxed math, Winograd has 16-bit spectra too.
  bool isPlain = &solver == &directStencilSolver() || &solver == &tiledFftSolver() ||
                 (&solver == &winogradSolver() && !at.math.isRelaxed);
  bool hasRival =
      isHalf(type) && at.problem.conv.groups == 1 && at.target.matrixInstructionFor(type);
  return isPlain && hasRival && !at.target.hasWgmma() ? kFarAhead : 1;
}

static void applyExclusions(Verdict &verdict, const Context &at, Policy policy) {
  const Solver &solver = *verdict.solver;
  verdict.queriedBytes = solver.isMiopens() ? verdict.candidates.front().workspaceBytes : 0;
  if (policy == Policy::Miopen && solver.algorithm != Algorithm::Winograd &&
      !at.problem.y.isGeneral() && !at.target.switches.isOff(Switch::Winograd) &&
      isWinogradFast(at)) {
    verdict.exclusion = "winograd-fast: ConvBinWinograd3x3U applies, with an even number of at "
                        "least 16 outputs; only the Winograd kernels are tried";
    verdict.queriedBytes = 0;
  } else if (std::optional<Switch> which = switchedOff(solver, at)) {
    verdict.exclusion = concat("algorithm-enabled: ", nameOf(*which), " is off");
    // MIOpen's query asks GEMM and FFT without looking at their switches.
    if (which != Switch::Gemm && which != Switch::Fft)
      verdict.queriedBytes = 0;
  }
}

static void applyLimit(Verdict &verdict, int64_t limit) {
  std::vector<Candidate> &all = verdict.candidates;
  int64_t least = std::ranges::min(all, {}, &Candidate::workspaceBytes).workspaceBytes;
  verdict.isOverLimit = least > limit;
  if (verdict.isOverLimit)
    verdict.exclusion = concat("workspace-fits: it needs ", least, " bytes; the limit is ", limit);
  else
    std::erase_if(all, [&](const Candidate &one) { return one.workspaceBytes > limit; });
}

/// A config goes unchecked only if a checked one of its solver beats it. So it ranks behind that
/// one whatever its time says, and without that one its time counts for nothing.
static std::optional<double> timeOfUnchecked(const Measurement &it, const Candidate &candidate,
                                             const Verdict &verdict, const Record &record) {
  std::optional<double> best;
  for (const Measurement &other : record) {
    auto rival = std::ranges::find(verdict.candidates, other.config, &Candidate::config);
    if (other.outcome == Outcome::Right && other.solver == it.solver &&
        rival != verdict.candidates.end() && rival->workspaceBytes <= candidate.workspaceBytes)
      best = std::min(best.value_or(INFINITY), other.timeUs);
  }
  return best ? std::optional(std::max(it.timeUs, std::nextafter(*best, INFINITY))) : std::nullopt;
}

static void applyRecord(Verdict &verdict, const Record &record) {
  std::vector<Candidate> &all = verdict.candidates;
  for (const Measurement &it : record) {
    auto found = it.outcome == Outcome::Hint
                     ? all.begin()
                     : std::ranges::find(all, it.config, &Candidate::config);
    if (it.solver != verdict.solver->name || found == all.end())
      continue;
    if (it.outcome == Outcome::Wrong)
      all.erase(found);
    else if (it.outcome == Outcome::Slower)
      found->measuredUs = timeOfUnchecked(it, *found, verdict, record);
    else
      found->measuredUs = it.timeUs;
  }
}

/// No solver lists it, since it concerns whole algorithms, and MIOpen's rules lack it.
constexpr Clause kMayMixWindows{
    "may-mix-windows", "a transform mixes the windows of a tile",
    [](const Context &at) { return require(!at.math.isLocal, "the math is ", nameOf(at.math)); }};

bool takesAnySize(const Solver &solver) {
  return &solver == &implicitGemmWgmmaSolver() || &solver == &implicitGemmSolver() ||
         &solver == &directStencilSolver() || &solver == &winogradSolver() ||
         &solver == &tiledFftSolver() || &solver == &biasSumSolver();
}

/// Fills in the candidates or, if sizes are arguments and that rules them out, the reason.
static void findCandidates(Verdict &verdict, const Context &at, Policy policy) {
  const Solver &solver = *verdict.solver;
  try {
    verdict.candidates =
        solver.isMiopens() ? miopenCandidates(solver, at, policy) : generatedCandidates(solver, at);
    if (at.problem.hasConstantFilter)
      for (Candidate &candidate : verdict.candidates)
        if (candidate.filterUs > 0) {
          candidate.estimateUs -= candidate.filterUs;
          candidate.workspaceBytes = roundUp(candidate.workspaceBytes, kWorkspaceAlignment);
        }
    if (verdict.candidates.empty())
      verdict.reason = concat("has-schedule: ", solver.whyNone);
  } catch (const NeedsExactSizes &error) {
    verdict.reason = error.what();
  }
}

Verdict judge(const Solver &solver, const Context &context, const Preferences &preferences) {
  if (context.problem.y.isGeneral() && !takesAnySize(solver))
    return {&solver, NeedsExactSizes("its plans are made for one size").what()};
  Verdict verdict{&solver, firstFailure(solver.clauses, context)};
  bool transforms = solver.algorithm == Algorithm::Winograd || solver.algorithm == Algorithm::FFT;
  if (verdict.reason.empty() && transforms)
    verdict.reason = firstFailure({&kMayMixWindows, 1}, context);
  if (verdict.reason.empty() && !solver.isMiopens())
    verdict.reason = firstFailure(generationClauses(), context);
  if (!verdict.reason.empty())
    return verdict;
  findCandidates(verdict, context, preferences.policy);
  if (verdict.candidates.empty())
    return verdict;
  // What is measured is an exact kernel.
  if (!context.problem.y.isGeneral())
    applyRecord(verdict, context.record);
  int64_t limit =
      std::min(context.target.maxAllocation, preferences.workspaceLimit.value_or(kSaturated));
  auto isUsual = [&](const Candidate &one) { return !one.isAlias && one.workspaceBytes <= limit; };
  if (std::ranges::any_of(verdict.candidates, isUsual))
    std::erase_if(verdict.candidates, [&](const Candidate &one) {
      return one.isAlias && !one.measuredUs && one.config != preferences.config;
    });
  if (verdict.candidates.empty()) {
    verdict.reason = "passes-check: the find-db marks every config as wrong";
    return verdict;
  }
  verdict.handicap = handicapOf(solver, context);
  verdict.isSimulated = context.target.isSimulated();
  applyExclusions(verdict, context, preferences.policy);
  applyLimit(verdict, limit);
  return verdict;
}

std::string Verdict::describe() const {
  if (!applies())
    return concat(solver->name, ": rejected by ", reason);
  Candidate best = choose({{solver, "", candidates}}, {}).candidate;
  const char *found = isSimulated ? ", simulated at " : ", measured at ";
  return concat(solver->name, ": ", best.config, best.measuredUs ? found : ", about ", std::fixed,
                std::setprecision(1), best.measuredUs.value_or(best.estimateUs), " us, ",
                best.workspaceBytes, " bytes of workspace",
                best.scratchBytes > 0 ? concat(" and ", best.scratchBytes, " of scratch") : "",
                handicap == 1 || best.measuredUs
                    ? ""
                    : concat(", counted ", handicap,
                             " times beside the matrix instructions until it is measured"),
                exclusion.empty() ? "" : ", but left out by " + exclusion);
}

} // namespace conv
