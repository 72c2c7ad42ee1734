// The bias gradient: dy summed over everything but its channels.
#include "Solvers.h"

namespace conv {

constexpr Clause kIsBiasGradient{
    "is-bias-gradient", "it sums dy, and takes no filter", [](const Context &at) {
      return require(at.problem.direction == Direction::BackwardBias, "the direction is ",
                     nameOf(at.problem.direction));
    }};

const Solver &biasSumSolver() {
  static const Solver solver{
      "BiasSum", Algorithm::Direct, {kIsBiasGradient}, [](const Context &at) {
        return registerTileCandidates(Staging(at.problem).formulation("", Phases::Apart),
                                      at.target);
      }};
  return solver;
}

} // namespace conv
