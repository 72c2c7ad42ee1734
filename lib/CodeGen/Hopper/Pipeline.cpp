#include "Pipeline.h"

namespace conv::hopper {

/// While there is a tile for every block, a block takes all phases of its tile in turn. They then
/// find dy, and each other's lines of the result, in the cache. Neighbours start at different
/// phases, so that some multiply while others store. The tiles that are left go phase by phase,
/// which deals their work out evenly.
Task Pipeline::taskOf(Index number) const {
  Size tasks = schedule.tasks(k.nest), phases = k.nest.volumeOf(Role::Phase);
  // A tail's sums count on the plain order.
  if (phases == 1 || !tasks.isConstant() || k.nest.tail)
    return k.taskOf(schedule, number);
  int64_t count = phases, tiles = tasks.typical() / count, whole = tiles / blocks * blocks;
  Index block = number % blocks, turn = number / blocks;
  Index inTurn = (turn + block) % count * tiles + turn / count * blocks + block;
  Index rest = Index::max(number - whole * count, 0);
  int64_t left = std::max<int64_t>(tiles - whole, 1);
  Index renumbered =
      Index::select(number < whole * count, inTurn, rest / left * tiles + rest % left + whole);
  return k.taskOf(schedule, renumbered.knownIn({0, tasks - 1}));
}

} // namespace conv::hopper
