#include "conv/Solvers/Selection.h"

#include "Solvers.h"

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

std::vector<Verdict> explain(const Context &context, const Preferences &preferences) {
  preferences.check();
  bool sumsBias = context.problem.direction == Direction::BackwardBias;
  std::vector<Verdict> verdicts;
  for (const Solver *solver : allSolvers())
    if (preferences.policy == Policy::Auto ||
        (sumsBias ? admits(preferences.policy, *solver) : solver->isMiopens()))
      verdicts.push_back(judge(*solver, context, preferences));
  return verdicts;
}

std::vector<Choice> rank(const Context &context, const Preferences &preferences) {
  preferences.check();
  std::vector<Verdict> verdicts;
  for (const Solver *solver : allSolvers())
    if (preferences.allows(*solver))
      verdicts.push_back(judge(*solver, context, preferences));
  return rank(verdicts, preferences);
}

} // namespace conv
