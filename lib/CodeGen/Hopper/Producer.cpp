#include "Gatherer.h"
#include "conv/CodeGen/Ptx.h"

namespace conv::hopper {

/// Loads the box that starts at `point`. A box past the end of a walk still has to deliver its
/// bytes, so it is aimed outside the tensor, where they are zeros.
static void loadBox(Kernel &k, const HopperOperand &operand, const Point &point, Value destination,
                    Value map, Value barrier) {
  llvm::SmallVector<Index> coordinates, offsets;
  for (const Linear &coordinate : operand.load.coordinates)
    coordinates.push_back(point.evaluate(coordinate));
  for (const Linear &offset : operand.load.offsets)
    offsets.push_back(Index::select(point.isValid, point.evaluate(offset), 0));
  coordinates[0] =
      Index::select(point.isValid, coordinates[0], roundUp(operand.load.map.extents[0], 16));
  ptx::loadBox(k, destination, map, barrier, coordinates, offsets, operand.isMulticast ? 2 : 1);
}

static void loadOperand(const Pipeline &pipeline, size_t input, const Task &task, Index step,
                        Index stage) {
  Kernel &k = pipeline.k;
  const HopperSchedule &schedule = pipeline.schedule;
  const HopperOperand &operand = schedule.operands.at(input);
  const TiledWalk &side = schedule.sideOf(input);
  // The point where the box numbered `box` of a tile starts. A lone box is always wanted, even
  // if it starts in the gap that a slide leaves between rows.
  auto boxAt = [&](const Point &from, const TiledWalk &walk, Index tile, int64_t box,
                   int64_t boxes) {
    int64_t run = walk.counts.back() % (walk.size / boxes) == 0 ? walk.size / boxes : 1;
    Point point =
        k.placed(from, walk, tile * (walk.size / run) + box * (walk.size / boxes / run), run);
    if (box == 0)
      point.isValid = from.isValid;
    return point;
  };

  Value map = input == 0 ? k.tensorMaps.front() : k.tensorMaps.back();
  int64_t boxes = operand.panelLines / operand.boxLines;
  for (int64_t copy = 0; copy < operand.copies; ++copy)
    for (int64_t panel = 0; panel < operand.panels; ++panel)
      for (int64_t box = 0; box < boxes; ++box) {
        bool alongSide = operand.liesAlongSide;
        Point point = boxAt(task.point, side, task.tile.at(input), alongSide ? panel : box,
                            alongSide ? operand.panels : boxes);
        point = boxAt(point, schedule.reduction, pipeline.tileOf(step), alongSide ? box : panel,
                      alongSide ? boxes : operand.panels);
        if (schedule.slide && !schedule.slide->isAlongSide)
          point[schedule.slide->axis] = copy;
        int64_t offset = (copy * operand.panels + panel) * operand.panelBytes() +
                         box * operand.boxLines * operand.lineBytes();
        Value destination = k.advance(k.local, pipeline.offsetOf(input, step, stage) + offset);
        loadBox(k, operand, point, destination, map, pipeline.fullBarrier(stage));
      }
}

/// For one thread. A kept input is loaded in the block's first task only, and one that
/// is multicast by the cluster's blocks in turn.
static void startBoxes(const Pipeline &pipeline, const Task &task, Condition isFirstTask,
                       Index step, Index stage) {
  Kernel &k = pipeline.k;
  Index bytes = 0;
  std::array<Condition, 2> isLoaded;
  for (auto [operand, wanted] : llvm::zip(pipeline.schedule.operands, isLoaded)) {
    wanted = operand.gather ? Condition(false) : operand.isKept ? isFirstTask : Condition();
    bytes = bytes + Index::select(wanted, operand.loadedLines() * operand.lineBytes(), 0);
    if (operand.isMulticast)
      wanted = step % 2 == k.block % 2;
  }
  ptx::arriveExpecting(k, pipeline.fullBarrier(stage), bytes);
  for (size_t input : {0, 1})
    k.when(isLoaded.at(input), [&] { loadOperand(pipeline, input, task, step, stage); });
}

/// For a warpgroup. Its loads are on their way while it waits for the stage.
static void gatherStage(const Pipeline &pipeline, const Task &task, Condition isFirstTask,
                        Index step, const Slot &slot) {
  Kernel &k = pipeline.k;
  const HopperSchedule &schedule = pipeline.schedule;
  for (size_t input : {0, 1})
    if (schedule.operands.at(input).gather && schedule.operands.at(input).isKept)
      k.when(isFirstTask, [&] { Gatherer(pipeline, input, task, step).deposit(slot.stage); });
  std::vector<Gatherer> gatherers;
  for (size_t input : {0, 1})
    if (schedule.operands.at(input).gather && !schedule.operands.at(input).isKept)
      gatherers.emplace_back(pipeline, input, task, step);

  ptx::awaitBarrier(k, pipeline.emptyBarrier(slot.stage), slot.parity);
  if (schedule.usesTma())
    k.when(ptx::uniform(k, k.thread / 32 % 4) == 0, [&] {
      k.when(ptx::electLane(k), [&] { startBoxes(pipeline, task, isFirstTask, step, slot.stage); });
    });
  for (const Gatherer &gatherer : gatherers)
    gatherer.deposit(slot.stage);
  ptx::publishStores(k);
  ptx::syncWarp(k);
  k.when(k.thread % 32 == 0, [&] { ptx::arrive(k, pipeline.fullBarrier(slot.stage)); });
}

/// From `slot` on, waits for an empty stage for each step, and has `fill` take it.
static Slot forEmptyStages(const Pipeline &pipeline, Index firstStep, Index endStep,
                           const Slot &slot, llvm::function_ref<void(Index, Index)> fill) {
  auto take = [&](Index step, const Values &state) {
    Slot now = pipeline.carried(state);
    ptx::awaitBarrier(pipeline.k, pipeline.emptyBarrier(now.stage), now.parity);
    fill(step, now.stage);
    return pipeline.carry(pipeline.next(now));
  };
  return pipeline.carried(pipeline.k.loop(firstStep, endStep, 1, pipeline.carry(slot), take));
}

void produce(const Pipeline &pipeline) {
  auto loadTask = [&](const Task &task, const Slot &first, Condition isFirstTask) {
    auto load = [&](Index step, Index stage) {
      startBoxes(pipeline, task, isFirstTask, step, stage);
    };
    return forEmptyStages(pipeline, task.firstStep, task.endStep, first, load);
  };
  // Starting on the other parity makes the first lap find every stage empty.
  Slot end = pipeline.forEachTask({0, 1}, loadTask);
  // The other block's consumers arrive on this one's barriers, which must last until they have.
  if (pipeline.schedule.receivers() > 1)
    forEmptyStages(pipeline, 0, pipeline.schedule.stages, end, [](Index, Index) {});
}

/// A team takes every nth step, counted through all of the block's tasks. There are no more teams
/// than stages, so none gets two laps ahead of a barrier.
void produceInTeams(const Pipeline &pipeline, Index team) {
  Kernel &k = pipeline.k;
  int64_t teams = pipeline.schedule.producers, stages = pipeline.schedule.stages;
  // The state is the team's place in two laps of the ring, and the steps that it is to skip.
  auto gatherTask = [&](Index number, const Values &state) {
    Task task = pipeline.taskOf(number);
    Index skipped = teams == 1 ? Index(0) : Index(k, state[1], {0, teams - 1});
    auto fill = [&](Index step, const Values &carried) {
      Index place(k, carried[0], {0, 2 * stages - 1});
      Condition isFirstLap = place < stages;
      gatherStage(pipeline, task, number < pipeline.blocks, step,
                  {place % stages, Index::select(isFirstLap, 1, 0)});
      return Values{((place + teams) % (2 * stages)).get(k, 32)};
    };
    Values next = k.loop(task.firstStep + skipped, task.endStep, teams, state[0], fill);
    Index steps = Index::max(task.endStep - task.firstStep, 0);
    next.push_back(((skipped + teams - steps % teams) % teams).get(k, 32));
    return next;
  };
  Value first = team.get(k, 32);
  k.loop(k.block, pipeline.endOfJobs(), pipeline.blocks, {first, first}, gatherTask);
}

} // namespace conv::hopper
