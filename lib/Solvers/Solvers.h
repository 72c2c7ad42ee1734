// The solvers, and what they share.
#pragma once

#include "conv/Plan/Staging.h"
#include "conv/Schedule/Tiling.h"
#include "conv/Solvers/Solver.h"

namespace conv {

const Solver &implicitGemmWgmmaSolver();
const Solver &implicitGemmSolver();
const Solver &directStencilSolver();
const Solver &biasSumSolver();
const Solver &winogradSolver();
const Solver &tiledFftSolver();

constexpr Clause kIsConvolution{
    "is-convolution", "a bias gradient is a plain sum, with no filter", [](const Context &at) {
      return require(at.problem.direction != Direction::BackwardBias, "the direction is bwd_bias");
    }};

constexpr Clause kFloatingPoint{"floating-point", "it takes no integers", [](const Context &at) {
                                  ElementType type = at.problem.inputType();
                                  return require(!isInteger(type), "the operands are ",
                                                 nameOf(type));
                                }};

/// Whether `math` forbids the zero taps with which `nest`, of `staging`, pads its filter.
inline bool forbidsAbsentTaps(Math math, const Staging &staging, const Nest &nest) {
  return math.isLocal && staging.problem.direction == Direction::BackwardData &&
         hasAbsentTaps(nest);
}

/// `staging` with its phases apart and, if that differs, with them as columns.
std::vector<Formulation> formulate(const std::string &suffix, const Staging &staging, Math math);

/// How a tile does on a nest.
struct TileFit {
  Size tasks, steps;
  /// The positions in a step, and the blocks that the device runs at once.
  int64_t depth, slots;
  /// The clocks of the nest, which may since have been split.
  std::function<Clocks(const Nest &, const Target &)> clocks;
  /// Whether an earlier tile came to the same schedule.
  bool isAlias = false;
};
using TileFitter = std::function<std::optional<TileFit>(const Nest &, const Tile &)>;

/// Adds a candidate for each tile that fits, and for each split of its reduction worth trying.
void addTiledCandidates(std::vector<Candidate> &candidates, const Formulation &formulation,
                        const std::vector<Tile> &tiles, const TileFitter &fit,
                        const Target &target);

/// The same with the tiles of the CPU's or the SIMT emitter.
void addContractions(std::vector<Candidate> &candidates, const Formulation &formulation,
                     const Target &target, Math math = {});
/// The same, and again with rows and columns exchanged.
void addContractionsBothWays(std::vector<Candidate> &candidates, Formulation formulation,
                             const Target &target, Math math);
/// The same with `tiles` of wgmma, and without the exchange.
void addWgmmaContractions(std::vector<Candidate> &candidates, const Formulation &formulation,
                          const std::vector<Tile> &tiles, const Target &target);

/// The candidates that run `formulation` without tiles.
std::vector<Candidate> registerTileCandidates(const Formulation &formulation, const Target &target);

} // namespace conv
