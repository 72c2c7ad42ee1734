#include "conv/Solvers/Selection.h"

#include "RecentVerdicts.h"
#include "Solvers.h"
#include "conv/Problem/Parallel.h"

namespace conv {

Policy parsePolicy(std::string_view name) {
  if (name != "auto" && name != "miopen")
    refuse("policy is '", name, "', but must be 'auto' or 'miopen'");
  return name == "auto" ? Policy::Auto : Policy::Miopen;
}

std::string_view nameOf(Policy policy) { return policy == Policy::Auto ? "auto" : "miopen"; }

/// MIOpen has a bias gradient too, though no solver for it.
static bool admits(Policy policy, const Solver &solver) {
  return policy == Policy::Auto || solver.isMiopens() || &solver == &biasSumSolver();
}

void Preferences::check() const {
  if (!algorithm.empty())
    parseAlgorithm(algorithm);
  if (!solver.empty() && !admits(policy, solverNamed(solver)))
    refuse(solver, " is not one of MIOpen's solvers, so policy 'miopen' does not admit it");
}

bool Preferences::allows(const Solver &candidate) const {
  return admits(policy, candidate) && (solver.empty() || solver == candidate.name) &&
         (algorithm.empty() || parseAlgorithm(algorithm) == candidate.algorithm);
}

template <class Filter>
static std::vector<Verdict> judgeAll(const Context &context, const Preferences &preferences,
                                     const Filter &isAsked) {
  std::vector<Verdict> verdicts;
  std::vector<size_t> searched;
  for (const Solver *solver : allSolvers()) {
    if (!isAsked(*solver))
      continue;
    // A refusal takes less time than starting a thread.
    bool isRefused = !firstFailure(solver->clauses, context).empty();
    if (!isRefused)
      searched.push_back(verdicts.size());
    verdicts.push_back(isRefused ? judge(*solver, context, preferences) : Verdict{solver});
  }
  inParallel(searched.size(), [&](size_t number) {
    Verdict &verdict = verdicts[searched[number]];
    verdict = judge(*verdict.solver, context, preferences);
  });
  return verdicts;
}

std::vector<Verdict> explain(const Context &context, const Preferences &preferences) {
  preferences.check();
  bool sumsBias = context.problem.direction == Direction::BackwardBias;
  std::vector<Verdict> verdicts = judgeAll(context, preferences, [&](const Solver &solver) {
    return preferences.policy == Policy::Auto ||
           (sumsBias ? admits(preferences.policy, solver) : solver.isMiopens());
  });
  rememberVerdicts(context, verdicts);
  return verdicts;
}

std::vector<Choice> rank(const Context &context, const Preferences &preferences) {
  preferences.check();
  if (std::optional<Choice> choice = recallChoice(context, preferences))
    return {*choice};
  std::vector<Verdict> verdicts = judgeAll(
      context, preferences, [&](const Solver &solver) { return preferences.allows(solver); });
  std::vector<Choice> choices = rank(verdicts, preferences);
  rememberVerdicts(context, std::move(verdicts));
  return choices;
}

} // namespace conv
