// Ordering the candidates of all solvers, by what is measured where that can be trusted.
#include "conv/Solvers/Selection.h"

#include <cmath>
#include <map>

namespace conv {

/// A config whose estimate is this many times the best one's is not worth timing.
constexpr double kFarBehind = 3;

namespace {
struct Entrant {
  const Solver *solver;
  const Candidate *candidate;
  double handicap;
};
} // namespace

/// The candidates that compete, by their estimates.
static std::vector<Entrant> entrantsOf(const std::vector<Verdict> &verdicts,
                                       const Preferences &preferences) {
  bool isForced = !preferences.solver.empty() || !preferences.algorithm.empty();
  std::vector<Entrant> entrants;
  for (const Verdict &verdict : verdicts)
    if (preferences.allows(*verdict.solver) &&
        (verdict.exclusion.empty() || (isForced && !verdict.isOverLimit)))
      for (const Candidate &candidate : verdict.candidates)
        if (preferences.config.empty() || preferences.config == candidate.config)
          entrants.push_back({verdict.solver, &candidate, verdict.handicap});
  std::ranges::stable_sort(entrants, {}, [](Entrant it) { return it.candidate->estimateUs; });
  return entrants;
}

static std::vector<Choice> firstOfEachSolver(const std::vector<Entrant> &entrants, size_t count) {
  std::map<const Solver *, size_t> taken;
  std::vector<Choice> choices;
  for (Entrant it : entrants)
    if (taken[it.solver]++ < count)
      choices.push_back({it.solver, *it.candidate});
  return choices;
}

std::vector<Choice> contenders(const std::vector<Verdict> &verdicts, const Preferences &preferences,
                               size_t perSolver) {
  std::vector<Entrant> entrants = entrantsOf(verdicts, preferences);
  double limit = entrants.empty() ? 0 : kFarBehind * entrants.front().candidate->estimateUs;
  std::erase_if(entrants, [&](Entrant it) { return it.candidate->estimateUs > limit; });
  return firstOfEachSolver(entrants, perSolver);
}

/// Many solvers often fail on the same clause, which is then said once.
static std::string describeFailures(const std::vector<Verdict> &verdicts,
                                    const Preferences &preferences) {
  std::vector<std::string> sentences, reasons;
  for (const Verdict &verdict : verdicts) {
    if (!preferences.allows(*verdict.solver) ||
        (!verdict.applies() && std::ranges::count(reasons, verdict.reason) > 0))
      continue;
    reasons.push_back(verdict.reason);
    bool lacksConfig = verdict.applies() && verdict.exclusion.empty();
    sentences.push_back(lacksConfig ? concat(verdict.solver->name, ": has no config '",
                                             preferences.config, "' for this problem")
                                    : verdict.describe());
  }
  if (sentences.empty())
    return concat("no solver", preferences.solver.empty() ? "" : " named " + preferences.solver,
                  " implements the algorithm ", preferences.algorithm);
  return "no solver applies. " + join(sentences, ". ");
}

std::vector<Choice> rank(const std::vector<Verdict> &verdicts, const Preferences &preferences) {
  std::vector<Entrant> entrants = entrantsOf(verdicts, preferences);
  if (entrants.empty())
    throw Error(Status::UnsupportedOp, describeFailures(verdicts, preferences));
  std::ranges::stable_sort(entrants, {},
                           [](Entrant it) { return it.candidate->estimateUs * it.handicap; });
  // A record that lacks the model's favourite was made under narrower preferences.
  if (entrants.front().candidate->measuredUs)
    std::ranges::stable_sort(
        entrants, {}, [](Entrant it) { return it.candidate->measuredUs.value_or(INFINITY); });
  return firstOfEachSolver(entrants, 1);
}

int64_t combinedWorkspace(const std::vector<Verdict> &verdicts) {
  int64_t most = std::ranges::max_element(verdicts, {}, &Verdict::queriedBytes)->queriedBytes;
  for (const Choice &choice : contenders(verdicts, {}, SIZE_MAX))
    most = std::max(most, choice.candidate.workspaceBytes);
  return most;
}

} // namespace conv
