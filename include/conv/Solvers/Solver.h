// A solver is one way to compute convolutions. Its clauses say where it is correct, and its
// candidates say how fast each of its schedules is likely to be.
#pragma once

#include "conv/Plan/Plan.h"
#include "conv/Problem/Error.h"
#include "conv/Problem/Target.h"
#include "conv/Solvers/Record.h"

#include <span>

namespace conv {

enum class Algorithm : uint8_t { Winograd, Direct, FFT, GEMM, ImplicitGEMM, StaticCompiledGEMM };

std::string_view nameOf(Algorithm algorithm);
/// Takes either case.
Algorithm parseAlgorithm(std::string_view name);

struct Context {
  const Problem &problem;
  const Target &target;
  Math math;
  Record record;
  /// What the rules are stated for: no transposition, and explicit pads.
  Problem normal = problem.normalized();
};

/// The numbers that show a clause to fail, or nothing if it holds.
using Objection = std::optional<std::string>;

template <class... Parts> Objection require(bool holds, const Parts &...evidence) {
  return holds ? std::nullopt : Objection(concat(evidence...));
}

struct Clause {
  std::string_view name;
  std::string_view reason;
  Objection (*check)(const Context &);
};

/// One point of a solver's tuning space.
struct Candidate {
  /// Names the point, for the `config` attribute and for people: "128x256x64-slide".
  std::string config;
  double estimateUs = 0;
  int64_t workspaceBytes = 0;
  /// What the runtime provides beside the workspace.
  int64_t scratchBytes = 0;
  /// Builds the plan on demand, since most candidates are never used.
  std::function<Plan()> plan;
  std::optional<double> measuredUs;
  /// Whether another candidate has the same kernels, or the same with shorter sums. Then this one
  /// competes only when it is named or measured, or when no other fits the workspace.
  bool isAlias = false;
  /// The part of the estimate that a constant filter takes only once.
  double filterUs = 0;
};

struct Solver {
  std::string_view name;
  Algorithm algorithm;
  std::vector<Clause> clauses;
  /// Called only where the clauses hold, and never for an empty batch.
  std::vector<Candidate> (*candidates)(const Context &);
  /// Why there may be no candidate even so.
  std::string_view whyNone;
  /// Only MIOpen's solvers have these: its workspace figure, and the time that its own kernels take
  /// on an AMD card.
  int64_t (*miopenWorkspace)(const Context &) = nullptr;
  double (*miopenTimeUs)(const Context &) = nullptr;

  bool isMiopens() const { return miopenWorkspace != nullptr; }
};

std::span<const Solver *const> allSolvers();
/// Refuses a name that no solver has.
const Solver &solverNamed(std::string_view name);
/// A number that never changes: MIOpen's where it has one, and else above 1000.
int64_t idOf(const Solver &solver);
/// Refuses an id that no solver has.
const Solver &solverWithId(int64_t id);
/// Whether it has kernels whose batch and image extents are arguments.
bool takesAnySize(const Solver &solver);
/// What every generated kernel needs.
std::span<const Clause> generationClauses();
/// The first clause that fails, with its evidence and its reason, or nothing.
std::string firstFailure(std::span<const Clause> clauses, const Context &context);

} // namespace conv
