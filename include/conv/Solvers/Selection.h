// Choosing a solver, and explaining the choice.
#pragma once

#include "conv/Solvers/Solver.h"

namespace conv {

enum class Policy : uint8_t { Auto, Miopen };
Policy parsePolicy(std::string_view name);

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
};

struct Verdict {
  const Solver *solver = nullptr;
  /// The clause that failed, its evidence and its reason. Empty if the solver applies.
  std::string reason;
  /// Fastest first. Empty unless the solver applies.
  std::vector<Candidate> candidates;
  /// Why the solver does not compete although it applies, or nothing. If `isOverLimit`, naming the
  /// solver does not overrule that.
  std::string exclusion;
  bool isOverLimit = false;
  /// The solver's term in the combined workspace query.
  int64_t queriedBytes = 0;

  bool applies() const { return !candidates.empty(); }
  /// One line: "ImplicitGemm: 128x64x16, about 41.2 us, 0 bytes of workspace".
  std::string describe() const;
};

Verdict judge(const Solver &solver, const Context &context, const Preferences &preferences);
/// The verdict of every solver that the policy admits.
std::vector<Verdict> explain(const Context &context, const Preferences &preferences);
/// Enough workspace for the fastest config of any solver that may be tried.
int64_t combinedWorkspace(const std::vector<Verdict> &verdicts);
/// Whether MIOpen would try its Winograd kernels and nothing else.
bool isWinogradFast(const Context &context);

struct Choice {
  const Solver *solver;
  Candidate candidate;
};

/// The fastest candidate that the preferences allow. If there is none, the error says why.
Choice choose(const std::vector<Verdict> &verdicts, const Preferences &preferences);
/// The same, judging only the solvers that the preferences allow.
Choice select(const Context &context, const Preferences &preferences);

} // namespace conv
