// Choosing a solver and a config together with what runs in their launches.
#include "conv/Solvers/Fusion.h"

#include "Solvers.h"
#include "Tails.h"

#include <iomanip>

namespace conv {
namespace {

class FusionSearch {
public:
  FusionSearch(const Context &context, const Preferences &preferences, const Neighbours &neighbours,
               double limitUs)
      : context(context), preferences(preferences), neighbours(neighbours), limitUs(limitUs) {
    if (neighbours.tail)
      tail.emplace(*neighbours.tail, context.target);
  }

  FusedChoice run() {
    if (Objection refused = tail ? tail->check(context.problem) : std::nullopt)
      return {.objection = *refused};
    Problem problem = tail ? tail->extended(context.problem) : context.problem;
    Context extended{problem, context.target, context.math};
    for (const Solver *solver : allSolvers())
      if (preferences.allows(*solver) && mayServe(*solver))
        tryAll(judge(*solver, extended, preferences));
    if (best.objection.empty() && !best.choice)
      best.objection = "no solver that could take it in applies";
    return best;
  }

private:
  /// Any solver's copies can load through a prologue, but only a named one is asked for that.
  bool mayServe(const Solver &solver) const {
    return &solver == &implicitGemmWgmmaSolver() || &solver == &directStencilSolver() ||
           (!tail && (&solver == &implicitGemmSolver() || !preferences.solver.empty()));
  }

  void tryAll(const Verdict &verdict) {
    constexpr size_t kMostTries = 150;
    // An estimate takes a tail's loads for an epilogue's, which are slower.
    constexpr double kSlack = 1.5;
    bool isForced = !preferences.solver.empty() || !preferences.algorithm.empty();
    size_t tries = verdict.exclusion.empty() || (isForced && !verdict.isOverLimit) ? kMostTries : 0;
    for (const Candidate &candidate : verdict.candidates) {
      if (!preferences.config.empty() && preferences.config != candidate.config)
        continue;
      if (tries-- == 0 ||
          (candidate.estimateUs >= kSlack * limitUs && (best.choice || !best.objection.empty())))
        return;
      if (Objection refused = consider(*verdict.solver, candidate);
          refused && best.objection.empty())
        best.objection =
            concat("with ", verdict.solver->name, " ", candidate.config, ", ", *refused);
    }
  }

  Objection consider(const Solver &solver, const Candidate &candidate) {
    FusedPlan plan{candidate.plan(), {}, candidate.estimateUs};
    if (Objection refused = tail ? tail->attach(plan) : std::nullopt)
      return refused;
    for (const auto &[input, prologue] : neighbours.prologues)
      if (Objection refused = attachPrologue(plan, input, prologue, context.target))
        return refused;
    if (plan.workspaceBytes > preferences.workspaceLimit.value_or(kSaturated))
      return "its partial sums do not fit the workspace";
    if (plan.timeUs >= limitUs)
      return concat("it would take about ", std::fixed, std::setprecision(1), plan.timeUs, " us");
    limitUs = plan.timeUs;
    best.choice = {&solver, candidate};
    best.plan = std::move(plan);
    return std::nullopt;
  }

  const Context &context;
  const Preferences &preferences;
  const Neighbours &neighbours;
  double limitUs;
  std::optional<TailAttacher> tail;
  FusedChoice best;
};

} // namespace

FusedChoice chooseFused(const Context &context, const Preferences &preferences,
                        const Neighbours &neighbours, double limitUs) {
  return FusionSearch(context, preferences, neighbours, limitUs).run();
}

} // namespace conv
