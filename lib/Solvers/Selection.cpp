#include "conv/Solvers/Selection.h"

#include "Solvers.h"

namespace conv {

Policy parsePolicy(std::string_view name) {
  if (name != "auto" && name != "miopen")
    refuse("policy is '", name, "', but must be 'auto' or 'miopen'");
  return name == "auto" ? Policy::Auto : Policy::Miopen;
}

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

int64_t combinedWorkspace(const std::vector<Verdict> &verdicts) {
  return std::ranges::max_element(verdicts, {}, &Verdict::queriedBytes)->queriedBytes;
}

/// Many solvers often fail on the same clause, which is then said once.
static std::string describeFailures(const std::vector<const Verdict *> &failed,
                                    const std::string &config) {
  std::vector<std::string> sentences, reasons;
  for (const Verdict *verdict : failed) {
    if (!verdict->applies() && std::ranges::count(reasons, verdict->reason) > 0)
      continue;
    reasons.push_back(verdict->reason);
    bool lacksConfig = verdict->applies() && verdict->exclusion.empty();
    sentences.push_back(lacksConfig ? concat(verdict->solver->name, ": has no config '", config,
                                             "' for this problem")
                                    : verdict->describe());
  }
  return join(sentences, ". ");
}

Choice choose(const std::vector<Verdict> &verdicts, const Preferences &preferences) {
  bool isForced = !preferences.solver.empty() || !preferences.algorithm.empty();
  std::optional<Choice> best;
  std::vector<const Verdict *> failed;
  for (const Verdict &verdict : verdicts) {
    if (!preferences.allows(*verdict.solver))
      continue;
    auto found = std::ranges::find_if(verdict.candidates, [&](const Candidate &candidate) {
      return preferences.config.empty() || preferences.config == candidate.config;
    });
    bool competes = verdict.exclusion.empty() || (isForced && !verdict.isOverLimit);
    if (found == verdict.candidates.end() || !competes)
      failed.push_back(&verdict);
    else if (!best || found->estimateUs < best->candidate.estimateUs)
      best = {verdict.solver, *found};
  }
  if (best)
    return *best;
  if (failed.empty())
    throw Error(Status::UnsupportedOp, "no solver",
                preferences.solver.empty() ? "" : " named " + preferences.solver,
                " implements the algorithm ", preferences.algorithm);
  throw Error(Status::UnsupportedOp, "no solver applies. ",
              describeFailures(failed, preferences.config));
}

Choice select(const Context &context, const Preferences &preferences) {
  preferences.check();
  std::vector<Verdict> verdicts;
  for (const Solver *solver : allSolvers())
    if (preferences.allows(*solver))
      verdicts.push_back(judge(*solver, context, preferences));
  return choose(verdicts, preferences);
}

} // namespace conv
