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
};

struct Verdict {
  const Solver *solver = nullptr;
  /// The clause that failed, its evidence and its reason. Empty if the solver applies.
  std::string reason;
  /// Fastest first. Empty unless the solver applies.
  std::vector<Candidate> candidates;

  bool applies() const { return !candidates.empty(); }
  /// One line: "ImplicitGemm: 128x64x16, about 41.2 us, 0 bytes of workspace".
  std::string describe() const;
};

/// The verdict of every solver that the policy admits.
std::vector<Verdict> explain(const Context &context, const Preferences &preferences);

struct Choice {
  const Solver *solver;
  Candidate candidate;
};

/// The fastest candidate that the preferences allow. If there is none, the error says why.
Choice choose(const std::vector<Verdict> &verdicts, const Preferences &preferences);

} // namespace conv
