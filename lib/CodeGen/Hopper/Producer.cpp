#include "Pipeline.h"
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
  ptx::loadBox(k, destination, map, barrier, coordinates, offsets);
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

  int64_t boxes = operand.panelLines / operand.boxLines;
  for (int64_t copy = 0; copy < operand.copies; ++copy)
    for (int64_t panel = 0; panel < operand.panels; ++panel)
      for (int64_t box = 0; box < boxes; ++box) {
        bool alongSide = operand.liesAlongSide;
        Point point = boxAt(task.point, side, task.tile.at(input), alongSide ? panel : box,
                            alongSide ? operand.panels : boxes);
        point = boxAt(point, schedule.reduction, step, alongSide ? box : panel,
                      alongSide ? boxes : operand.panels);
        if (schedule.slide && !schedule.slide->isAlongSide)
          point[schedule.slide->axis] = copy;
        int64_t offset = (copy * operand.panels + panel) * operand.panelBytes() +
                         box * operand.boxLines * operand.lineBytes();
        Value destination = k.advance(k.local, pipeline.offsetOf(input, step, stage) + offset);
        loadBox(k, operand, point, destination, k.tensorMaps[input], pipeline.fullBarrier(stage));
      }
}

/// A kept input is loaded in the block's first task only.
static void fillStage(const Pipeline &pipeline, const Task &task, Condition isFirstTask, Index step,
                      const Slot &slot) {
  Kernel &k = pipeline.k;
  Index bytes = 0;
  std::array<Condition, 2> isLoaded;
  for (auto [operand, wanted] : llvm::zip(pipeline.schedule.operands, isLoaded)) {
    wanted = operand.isKept ? isFirstTask : Condition();
    bytes = bytes + Index::select(wanted, operand.loadedLines() * operand.lineBytes(), 0);
  }
  ptx::awaitBarrier(k, pipeline.emptyBarrier(slot.stage), slot.parity);
  ptx::arriveExpecting(k, pipeline.fullBarrier(slot.stage), bytes);
  for (size_t input : {0, 1})
    k.when(isLoaded.at(input), [&] { loadOperand(pipeline, input, task, step, slot.stage); });
}

void produce(const Pipeline &pipeline) {
  // Starting on the other parity makes the first lap find every stage empty.
  pipeline.forEachTask({0, 1}, [&](const Task &task, const Slot &first, Condition isFirstTask) {
    auto fill = [&](Index step, const Values &state) {
      Slot slot = pipeline.carried(state);
      fillStage(pipeline, task, isFirstTask, step, slot);
      return pipeline.carry(pipeline.next(slot));
    };
    return pipeline.carried(
        pipeline.k.loop(task.firstStep, task.endStep, 1, pipeline.carry(first), fill));
  });
}

} // namespace conv::hopper
