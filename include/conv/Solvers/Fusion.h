// The plans of maps: in launches of their own, after a convolution's sums, or in its loads.
#pragma once

#include "conv/Plan/Map.h"
#include "conv/Solvers/Selection.h"

namespace conv {

/// What the region of a launch's tail gives for each of its stores.
struct TailYields {
  std::vector<Yielded> values;
  /// As in `MapProblem`.
  bool merges = false;
};

struct FusedPlan : Plan {
  /// By the number of the launch.
  std::map<size_t, TailYields> yields;
  /// The estimate of all its launches.
  double timeUs = 0;
  /// By the number of a launch with a prologue: the op's input that it makes.
  std::map<size_t, size_t> madeInputs;
};

/// Adds the launch of `problem`, and those that finish its sums.
void appendMap(FusedPlan &plan, const MapProblem &problem, const Target &target);
double timeAloneUs(const MapProblem &problem, const Target &target);

/// A map whose first operand is a convolution's result, and whose dimensions are that result's.
struct TailProblem {
  MapProblem map;
  /// The map's result that is stored in the place of the convolution's, which nothing else reads.
  std::optional<size_t> replacement;
};

/// What is to run in a convolution's launches.
struct Neighbours {
  std::optional<TailProblem> tail;
  /// By the input that each makes.
  std::map<size_t, MapProblem> prologues;
};

struct FusedChoice {
  std::optional<Choice> choice;
  FusedPlan plan;
  /// Why there is no choice, if there is none.
  std::string objection;
};

/// The fastest candidate that runs all of `neighbours`, and is estimated below `limitUs`.
FusedChoice chooseFused(const Context &context, const Preferences &preferences,
                        const Neighbours &neighbours, double limitUs);

/// Makes each launch that reads the op's input `made` compute the one result of `map` as it loads,
/// in the place of reading it. After an objection the plan is of no use.
Objection attachPrologue(FusedPlan &plan, size_t made, const MapProblem &map, const Target &target);

} // namespace conv
