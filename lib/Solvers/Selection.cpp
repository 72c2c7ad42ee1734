#include "conv/Solvers/Selection.h"

#include "Solvers.h"

#include <iomanip>
#include <strings.h>

namespace conv {

static constexpr std::array kAlgorithmNames{"Winograd", "Direct",       "FFT",
                                            "GEMM",     "ImplicitGEMM", "StaticCompiledGEMM"};

std::string_view nameOf(Algorithm algorithm) {
  return kAlgorithmNames.at(static_cast<size_t>(algorithm));
}

Algorithm parseAlgorithm(std::string_view name) {
  for (size_t i = 0; i < kAlgorithmNames.size(); ++i)
    if (strcasecmp(kAlgorithmNames.at(i), std::string(name).c_str()) == 0)
      return static_cast<Algorithm>(i);
  refuse("unknown algorithm '", name, "'; the algorithms are ", join(kAlgorithmNames, ", "));
}

Policy parsePolicy(std::string_view name) {
  if (name != "auto" && name != "miopen")
    refuse("policy is '", name, "', but must be 'auto' or 'miopen'");
  return name == "auto" ? Policy::Auto : Policy::Miopen;
}

std::span<const Solver *const> allSolvers() {
  static const std::array solvers{&implicitGemmWgmmaSolver(), &implicitGemmSolver(),
                                  &directStencilSolver(), &biasSumSolver()};
  return solvers;
}

void Preferences::check() const {
  if (!algorithm.empty())
    parseAlgorithm(algorithm);
  std::vector<std::string_view> names;
  for (const Solver *known : allSolvers())
    names.push_back(known->name);
  if (!solver.empty() && std::ranges::find(names, solver) == names.end())
    refuse("unknown solver '", solver, "'; the solvers are ", join(names, ", "));
  if (policy == Policy::Miopen)
    throw Error(Status::NotImplemented,
                "policy 'miopen' admits only MIOpen's solvers, which are not implemented");
}

/// The operands of a problem in its direction, the result last.
static std::vector<const Tensor *> tensorsOf(const Problem &problem) {
  std::vector<const Tensor *> tensors;
  for (Operand input : inputsOf(problem.direction))
    tensors.push_back(&problem[input]);
  tensors.push_back(&problem.result());
  return tensors;
}

static Objection checkSize(const Context &at) {
  constexpr int64_t kMostElements = int64_t{1} << 38;
  std::vector<const Tensor *> tensors = tensorsOf(at.problem);
  for (const Tensor &operand : at.problem.epilogueOperands)
    tensors.push_back(&operand);
  for (const Tensor *tensor : tensors) {
    Interval reach = tensor->reach();
    if (std::max(tensor->elements(), reach.high - reach.low) > kMostElements)
      return concat("a tensor is ", describe(tensor->extents), " with strides ",
                    join(tensor->strides, ", "));
  }
  return std::nullopt;
}

static Objection checkBlocks(const Context &at) {
  if (at.problem.result().channelBlock != 1)
    return "the result is in blocks";
  for (const Tensor *tensor : tensorsOf(at.problem))
    if (tensor->extents.size() > 1 && tensor->extents[1] % tensor->channelBlock != 0)
      return concat("a tensor has ", tensor->extents[1], " channels");
  return std::nullopt;
}

/// What every generated solver needs.
static constexpr std::array kCommonClauses{
    Clause{"size-limit", "a tensor may hold, and span, at most 2^38 elements", checkSize},
    Clause{"whole-channel-blocks", "int8x4 holds the channels of an input in fours", checkBlocks},
};

static std::string describeFailure(std::span<const Clause> clauses, const Context &context) {
  for (const Clause &clause : clauses)
    if (Objection evidence = clause.check(context))
      return concat(clause.name, ": ", *evidence, "; ", clause.reason);
  return "";
}

static Verdict judge(const Solver &solver, const Context &context, int64_t workspaceLimit) {
  Verdict verdict{&solver, describeFailure(solver.clauses, context)};
  if (verdict.reason.empty())
    verdict.reason = describeFailure(kCommonClauses, context);
  if (!verdict.reason.empty())
    return verdict;
  if (context.problem.y.extents[0] == 0) {
    verdict.candidates = {{"empty", context.target.launchUs, 0,
                           [problem = context.problem] { return planEmptyBatch(problem); }}};
    return verdict;
  }

  std::vector<Candidate> all = solver.candidates(context);
  if (all.empty()) {
    verdict.reason = "has-schedule: no tile can load these operands, even repacked; TMA needs "
                     "channels in lines of 16 bytes, strides of at most 8, and several pixels";
    return verdict;
  }
  int64_t least = std::ranges::min(all, {}, &Candidate::workspaceBytes).workspaceBytes;
  if (least > workspaceLimit)
    verdict.reason =
        concat("workspace-fits: it needs ", least, " bytes; the limit is ", workspaceLimit);
  std::erase_if(all, [&](const Candidate &one) { return one.workspaceBytes > workspaceLimit; });
  std::ranges::stable_sort(all, {}, &Candidate::estimateUs);
  verdict.candidates = std::move(all);
  return verdict;
}

std::string Verdict::describe() const {
  if (!applies())
    return concat(solver->name, ": rejected by ", reason);
  const Candidate &best = candidates.front();
  return concat(solver->name, ": ", best.config, ", about ", std::fixed, std::setprecision(1),
                best.estimateUs, " us, ", best.workspaceBytes, " bytes of workspace");
}

std::vector<Verdict> explain(const Context &context, const Preferences &preferences) {
  preferences.check();
  int64_t limit =
      std::min(context.target.maxAllocation, preferences.workspaceLimit.value_or(kSaturated));
  std::vector<Verdict> verdicts;
  for (const Solver *solver : allSolvers())
    verdicts.push_back(judge(*solver, context, limit));
  return verdicts;
}

static bool isAllowed(const Solver &solver, const Preferences &preferences) {
  return (preferences.solver.empty() || preferences.solver == solver.name) &&
         (preferences.algorithm.empty() ||
          parseAlgorithm(preferences.algorithm) == solver.algorithm);
}

Choice choose(const std::vector<Verdict> &verdicts, const Preferences &preferences) {
  std::optional<Choice> best;
  std::vector<std::string> failures;
  for (const Verdict &verdict : verdicts) {
    if (!isAllowed(*verdict.solver, preferences))
      continue;
    auto found = std::ranges::find_if(verdict.candidates, [&](const Candidate &candidate) {
      return preferences.config.empty() || preferences.config == candidate.config;
    });
    if (found == verdict.candidates.end())
      failures.push_back(verdict.applies() ? concat(verdict.solver->name, ": has no config '",
                                                    preferences.config, "' for this problem")
                                           : verdict.describe());
    else if (!best || found->estimateUs < best->candidate.estimateUs)
      best = {verdict.solver, *found};
  }
  if (best)
    return *best;
  if (failures.empty())
    throw Error(Status::UnsupportedOp, "no solver",
                preferences.solver.empty() ? "" : " named " + preferences.solver,
                " implements the algorithm ", preferences.algorithm);
  throw Error(Status::UnsupportedOp, "no solver applies. ", join(failures, ". "));
}

} // namespace conv
