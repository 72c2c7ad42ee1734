// Choosing a solver, and explaining the choice.
#pragma once

#include "conv/Solvers/Solver.h"

namespace conv {

enum class Policy : uint8_t { Auto, Miopen };
Policy parsePolicy(std::string_view name);
std::string_view nameOf(Policy policy);

/// What the user may say about the choice. An empty name leaves it free.
struct Preferences {
  Policy policy = Policy::Auto;
  std::string solver;
  std::string algorithm;
  std::string config;
  std::optional<int64_t> workspaceLimit;

  /// Refuses a name that no solver or algorithm has.
  void check() const;
  bool allows(const Solver &candidate) const;
  bool operator==(const Preferences &) const = default;
};

struct Verdict {
  const Solver *solver = nullptr;
  /// The clause that failed, its evidence and its reason. Empty if the solver applies.
  std::string reason;
  /// By their estimates. Empty unless the solver applies.
  std::vector<Candidate> candidates;
  /// Why the solver does not compete although it applies, or nothing. If `isOverLimit`, naming the
  /// solver does not overrule that.
  std::string exclusion;
  bool isOverLimit = false;
  /// The term that one of MIOpen's solvers has in the combined workspace query.
  int64_t queriedBytes = 0;
  /// What its estimates are multiplied by when nothing measured decides the choice.
  double handicap = 1;
  /// Whether Find's times for its candidates come from the simulator's counts.
  bool isSimulated = false;

  bool applies() const { return !candidates.empty(); }
  /// One line: "ImplicitGemm: 128x64x16, about 41.2 us, 0 bytes of workspace".
  std::string describe() const;
};

Verdict judge(const Solver &solver, const Context &context, const Preferences &preferences);
/// The verdict of every solver that the policy admits.
std::vector<Verdict> explain(const Context &context, const Preferences &preferences);
/// Enough workspace for whatever Find may try, ours or MIOpen's.
int64_t combinedWorkspace(const std::vector<Verdict> &verdicts);
/// Whether MIOpen would try its Winograd kernels and nothing else.
bool isWinogradFast(const Context &context);

struct Choice {
  const Solver *solver;
  Candidate candidate;
};

/// The best candidate of each solver that competes, best first. If there is none, the error says
/// why.
std::vector<Choice> rank(const std::vector<Verdict> &verdicts, const Preferences &preferences);
/// The same, judging only the solvers that the preferences allow.
std::vector<Choice> rank(const Context &context, const Preferences &preferences);
inline Choice choose(const std::vector<Verdict> &verdicts, const Preferences &preferences) {
  return rank(verdicts, preferences).front();
}
inline Choice select(const Context &context, const Preferences &preferences) {
  return rank(context, preferences).front();
}

/// What Find times: the candidates that the cost model does not put far behind, by their estimates.
std::vector<Choice> contenders(const std::vector<Verdict> &verdicts, const Preferences &preferences,
                               size_t perSolver);

} // namespace conv
