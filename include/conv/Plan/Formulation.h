// A problem, rewritten around one main nest: what a schedule is chosen for.
#pragma once

#include "conv/Plan/Plan.h"

namespace conv {

/// The most terms that are added one after another in f32. Longer sums are split for accuracy.
constexpr int64_t kLongestChain = int64_t{1} << 15;

struct Formulation {
  /// What sets it apart in a config: "-fold-swap".
  std::string suffix;
  /// The launches that come first, and all the memory that the formulation needs unsplit.
  Plan before;
  Nest nest;
  /// A copy of the sums of `nest`, which can take on the addition of a split's parts.
  std::optional<Nest> gather;
  std::vector<PlannedLaunch> after;
  int64_t longestChain = kLongestChain;
  /// Whether the reduction may also be split for speed.
  bool splitsFreely = true;
};

} // namespace conv
