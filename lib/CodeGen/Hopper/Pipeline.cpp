#include "Pipeline.h"

namespace conv::hopper {

/// Numbers `count` tasks, of which the early ones take longest, so that `blocks` get even shares:
/// every other wave runs backwards, counting from the last.
static Index dealtEvenly(Index number, int64_t count, int64_t blocks) {
  Index wave = number / blocks, block = number % blocks;
  Condition isForwards = (wave + (count - 1) / blocks) % 2 == 0;
  return wave * blocks + Index::select(isForwards, block, Index(blocks - 1) - block);
}

/// While there is a tile for every block, a block takes all phases of its tile in turn. They then
/// find dy, and each other's lines of the result, in the cache. Neighbours start at different
/// phases, so that some multiply while others store. The tiles that are left go phase by phase.
static Index phasesInTurn(const Nest &nest, Index number, const Size &tasks, int64_t blocks) {
  Size phases = nest.volumeOf(Role::Phase);
  // A tail's sums count on the plain order, and phases that only store zeros are fastest in it.
  if (phases == 1 || !tasks.isConstant() || nest.tail || hasIdlePhases(nest))
    return number;
  int64_t count = phases, tiles = tasks.typical() / count, whole = tiles / blocks * blocks;
  Index block = number % blocks, turn = number / blocks;
  Index inTurn = (turn + block) % count * tiles + turn / count * blocks + block;
  int64_t left = std::max<int64_t>(tiles - whole, 1);
  Index rest = dealtEvenly(Index::max(number - whole * count, 0), left * count, blocks);
  return Index::select(number < whole * count, inTurn, rest / left * tiles + rest % left + whole)
      .knownIn({0, tasks - 1});
}

Task Pipeline::taskOf(Index number) const {
  if (int64_t parts = schedule.clusterParts; parts > 1) {
    Task task = k.taskOf(schedule, number / parts);
    Index share = (Index::max(task.endStep - task.firstStep, 0) + (parts - 1)) / parts;
    task.firstStep = task.firstStep + number % parts * share;
    task.endStep = Index::min(task.firstStep + share, task.endStep);
    return task;
  }
  Size tasks = schedule.tasks(k.nest);
  if (schedule.receivers() == 1)
    return k.taskOf(schedule, phasesInTurn(k.nest, number, tasks, blocks));
  // In the plain order, tasks that share a tile of the shorter input lie this far apart.
  size_t shorter = schedule.shorterInput();
  Size apart = schedule.operands.at(shorter).isMulticast
                   ? schedule.sideOf(shorter).tiles() * k.nest.volumeOf(Role::Batch)
                   : Size(1);
  Index pair = phasesInTurn(k.nest, number / 2, tasks / 2, blocks / 2);
  return k.taskOf(schedule,
                  ((pair / apart * 2 + number % 2) * apart + pair % apart).knownIn({0, tasks - 1}));
}

Index Pipeline::tileOf(Index step) const {
  int64_t taps = schedule.tapsInTurn;
  if (taps == 1)
    return step;
  int64_t tiles = schedule.reduction.tiles();
  return (step % taps * (tiles / taps) + step / taps).knownIn({0, tiles - 1});
}

} // namespace conv::hopper
