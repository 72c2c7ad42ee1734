#pragma once

#include "conv/Schedule/TailFit.h"
#include "conv/Solvers/Fusion.h"

namespace conv {

/// The tensors of a tail travel through a solver as further operands of the epilogue, and so come
/// out as views of the launch that finishes the sums: its loads, its plain results, and a plane.
class TailAttacher {
public:
  TailAttacher(const TailProblem &tail, const Target &target);

  /// What rules out every plan.
  Objection check(const Problem &problem) const;
  Problem extended(Problem problem) const;
  /// `plan` is one of the extended problem. After an objection it is of no use.
  Objection attach(FusedPlan &plan) const;

private:
  /// Moves all but the plane, which it gives, from the epilogue to the tail.
  View takeViews(Nest &nest) const;
  PartialSums addPlanes(Plan &plan, PlannedLaunch &planned, View plane, const TailFit &fit) const;

  const TailProblem &tail;
  const MapProblem &map;
  const Target &target;
  std::vector<MapTensor> tensors;
  std::vector<Yielded> elements;
};

} // namespace conv
