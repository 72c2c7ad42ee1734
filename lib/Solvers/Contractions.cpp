// The candidates of the emitters that can run any contraction.
#include "Solvers.h"
#include "conv/Schedule/Cpu.h"
#include "conv/Schedule/Hopper.h"
#include "conv/Schedule/Simt.h"

#include <set>

namespace conv {

template <class Schedule>
static TileFit fitOf(const Schedule &schedule, const Nest &nest, int64_t resident,
                     const Target &target) {
  return {schedule.tasks(nest), schedule.reduction.tiles(), schedule.reduction.size,
          resident * target.computeUnits, [schedule](const Nest &split, const Target &priced) {
            return Clocks{schedule.clocks(split, priced)};
          }};
}

/// The CPU's tiles are upper bounds, so all those that exceed the product come to one schedule.
static void addCpuContractions(std::vector<Candidate> &candidates, const Formulation &formulation,
                               const Target &target) {
  std::set<std::array<int64_t, 5>> seen;
  auto fit = [&](const Nest &nest, const Tile &tile) {
    CpuSchedule schedule(nest, tile, target);
    TileFit fitted = fitOf(schedule, nest, 1, target);
    fitted.isAlias = !seen.insert(schedule.cuts()).second;
    return fitted;
  };
  addTiledCandidates(candidates, formulation, cpuTiles(), fit, target);
}

void addContractions(std::vector<Candidate> &candidates, const Formulation &formulation,
                     const Target &target, Math math) {
  if (!target.isGpu())
    return addCpuContractions(candidates, formulation, target);
  ElementType type = formulation.nest.inputs[0].type;
  std::vector<Tile> tiles = simtTiles(type, target, math);
  Engine engine = tiles.front().engine;
  // Where the matrix instruction's tiles are deeper, those of plain multiply-adds may be named too.
  if (std::vector<Tile> plain = fmaTiles(type, target); plain.front().depth != tiles.front().depth)
    tiles.insert(tiles.end(), plain.begin(), plain.end());
  auto fit = [&](const Nest &nest, const Tile &tile) {
    SimtSchedule schedule(nest, tile, target);
    TileFit fitted = fitOf(schedule, nest, schedule.resident, target);
    fitted.isAlias = tile.engine != engine || schedule.spills;
    return fitted;
  };
  addTiledCandidates(candidates, formulation, tiles, fit, target);
}

void addWgmmaContractions(std::vector<Candidate> &candidates, const Formulation &formulation,
                          const std::vector<Tile> &tiles, const Target &target) {
  auto fit = [&](const Nest &nest, const Tile &tile) -> std::optional<TileFit> {
    std::optional<HopperSchedule> schedule = HopperSchedule::of(nest, tile, target);
    if (!schedule)
      return std::nullopt;
    return TileFit{schedule->jobs(nest), ceilDiv(schedule->reduction.tiles(), tile.clusterParts),
                   tile.depth * schedule->taps(), tile.resident * target.computeUnits,
                   [schedule = std::move(*schedule)](const Nest &split, const Target &priced) {
                     return schedule.clocks(split, priced);
                   }};
  };
  addTiledCandidates(candidates, formulation, tiles, fit, target);
}

void addContractionsBothWays(std::vector<Candidate> &candidates, Formulation formulation,
                             const Target &target, Math math) {
  addContractions(candidates, formulation, target, math);
  formulation.nest = swapped(formulation.nest);
  formulation.suffix += "-swap";
  addContractions(candidates, formulation, target, math);
}

} // namespace conv
