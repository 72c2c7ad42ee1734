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
      Index::select(point.isValid, coordinates[0], roundUp(operand.load.map.extents[0], 8));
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
        if (schedule.slide)
          point[schedule.slide->axis] = copy;
        int64_t offset = operand.offset + (copy * operand.panels + panel) * operand.panelBytes() +
                         box * operand.boxLines * operand.lineBytes();
        Value destination = k.advance(k.local, stage * schedule.stageBytes + offset);
        loadBox(k, operand, point, destination, k.tensorMaps[input], pipeline.fullBarrier(stage));
      }
}

void produce(const Pipeline &pipeline) {
  Kernel &k = pipeline.k;
  // Starting on the other parity makes the first lap find every stage empty.
  pipeline.forEachTask({0, 1}, [&](const Task &task, const Slot &first) {
    return pipeline.carried(k.loop(task.firstStep, task.endStep, 1, pipeline.carry(first),
                                   [&](Index step, const Values &state) {
                                     Slot slot = pipeline.carried(state);
                                     ptx::awaitBarrier(k, pipeline.emptyBarrier(slot.stage),
                                                       slot.parity);
                                     ptx::arriveExpecting(k, pipeline.fullBarrier(slot.stage),
                                                          pipeline.schedule.loadedBytes());
                                     for (size_t input : {0, 1})
                                       loadOperand(pipeline, input, task, step, slot.stage);
                                     return pipeline.carry(pipeline.next(slot));
                                   }));
  });
}

} // namespace conv::hopper
