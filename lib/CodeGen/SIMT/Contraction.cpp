// The SIMT emitter: see conv/Schedule/Simt.h.
#include "WarpTile.h"
#include "conv/CodeGen/Ptx.h"

namespace conv {
namespace {

/// Where one of a thread's global loads falls in its tile.
struct Spot {
  Index side, deep;
  /// False for the threads that a small tile leaves idle.
  Condition isUsed;
};

class SimtEmitter {
public:
  SimtEmitter(Kernel &k, const SimtSchedule &schedule)
      : k(k), schedule(schedule), task(k.taskOf(schedule, k.block)), warp(k, schedule) {}

  void emit() {
    k.awaitEarlierKernels();
    int64_t ahead = schedule.stages - 1;
    for (int64_t stage = 0; stage < ahead; ++stage)
      deposit(fetch(task.firstStep + stage, stage), stage);
    awaitOldestStage();
    Values zeros(warp.laneRows * warp.laneColumns, k.zero(k.typeOf(k.nest.sumType())));
    Values total = k.loop(task.firstStep, task.endStep, 1, zeros, [&](Index step, Values sums) {
      Index stage = (step - task.firstStep) % schedule.stages;
      // The stage that the step before has finished with.
      auto spent = [&] {
        return ahead == 1 ? Index(1) - stage : (stage + ahead) % schedule.stages;
      };
      std::array next = fetch(step + ahead, schedule.copies() ? spent() : 0);
      warp.multiply(stage, sums);
      deposit(next, spent());
      awaitOldestStage();
      return sums;
    });
    // Zeros for the steps past the end may still be on their way.
    if (ahead > 1)
      ptx::awaitCopies(k, 0);
    store(total);
  }

private:
  /// Neighbouring threads take neighbouring runs of the direction that the input is read in.
  std::vector<Spot> spotsOf(size_t input) const {
    const SimtOperand &operand = schedule.operands.at(input);
    int64_t side = schedule.sideOf(input).size, depth = schedule.reduction.size;
    int64_t perLine = (operand.readsAlongSide ? side : depth) / operand.width;
    int64_t runs = side * depth / operand.width;
    std::vector<Spot> spots;
    for (int64_t first = 0; first < runs; first += schedule.threads()) {
      Index run = k.thread + first, along = run % perLine * operand.width, across = run / perLine;
      spots.push_back(operand.readsAlongSide ? Spot{along, across, run < runs}
                                             : Spot{across, along, run < runs});
    }
    return spots;
  }

  /// If no step straddles two rows of the reduction, all of a step's loads share its divisions.
  Point atDepth(const Point &point, Index step, Index deep) {
    const TiledWalk &walk = schedule.reduction;
    if (walk.counts.back() % walk.size != 0 || k.nest[walk.inner()].limit)
      return k.placed(point, walk, step * walk.size + deep);
    Point start = k.placed(point, walk, step, walk.size);
    start[walk.inner()] = start[walk.inner()] + deep;
    return start;
  }

  /// Starts the copies into `stage`, and gives the runs of the inputs that are not copied.
  std::array<Values, 2> fetch(Index step, Index stage) {
    std::array<Values, 2> runs;
    for (size_t input : {0, 1})
      for (const Spot &spot : spotsOf(input)) {
        const TiledWalk &side = schedule.sideOf(input);
        Point point = k.placed(task.point, side, task.tile.at(input) * side.size + spot.side);
        point = atDepth(point, step, spot.deep);
        point.isValid = point.isValid & spot.isUsed & (step < task.endStep);
        if (const SimtOperand &operand = schedule.operands.at(input); operand.isCopied)
          k.when(spot.isUsed, [&] { copyRun(input, stage, spot, point); });
        else
          runs.at(input).push_back(k.loadRun(k.nest.inputs[input], point, operand.width));
      }
    if (schedule.copies())
      ptx::commitCopies(k);
    return runs;
  }

  void copyRun(size_t input, Index stage, const Spot &spot, const Point &point) {
    const View &view = k.nest.inputs[input];
    Value destination = sharedAt(k, schedule, input, stage, spot.side, spot.deep);
    Value source = k.pointerTo(view, point);
    ptx::copyIf(k, k.isInBounds(view, point), destination, source,
                schedule.operands.at(input).width * bytesOf(view.type));
  }

  void awaitOldestStage() {
    if (schedule.copies())
      ptx::awaitCopies(k, schedule.stages - 2);
    gpu::syncBlock(k);
  }

  void deposit(const std::array<Values, 2> &runs, Index stage) {
    for (size_t input : {0, 1})
      for (auto [spot, run] : llvm::zip(spotsOf(input), runs.at(input)))
        k.when(spot.isUsed, [&] { depositRun(input, stage, spot, run); });
  }

  void depositRun(size_t input, Index stage, const Spot &spot, Value run) {
    const SimtOperand &operand = schedule.operands.at(input);
    ElementType type = k.nest.inputs[input].type;
    if (schedule.sharedType() != type)
      run = k.widen(run, type);
    if (schedule.fragment.instruction->rounds)
      run = ptx::roundToTf32(k, run);
    if (operand.readsAlongSide == operand.liesAlongSide)
      return k.store(sharedAt(k, schedule, input, stage, spot.side, spot.deep), run);
    for (int64_t i = 0; i < operand.width; ++i) {
      Value pointer = operand.readsAlongSide
                          ? sharedAt(k, schedule, input, stage, spot.side + i, spot.deep)
                          : sharedAt(k, schedule, input, stage, spot.side, spot.deep + i);
      k.store(pointer, k.element(run, i));
    }
  }

  void store(const Values &sums) {
    for (int64_t i = 0; i < warp.laneRows; ++i) {
      Point row = k.placed(task.point, schedule.rows,
                           task.tile[0] * schedule.rows.size + warp.placeOf(0, i));
      for (int64_t j = 0; j < warp.laneColumns; j += schedule.fragment.run) {
        Value run =
            k.pack(llvm::ArrayRef(sums).slice(i * warp.laneColumns + j, schedule.fragment.run));
        k.storeSums(row, schedule.columns,
                    task.tile[1] * schedule.columns.size + warp.placeOf(1, j), run);
      }
    }
  }

  Kernel &k;
  const SimtSchedule &schedule;
  Task task;
  WarpTile warp;
};

} // namespace

Launch emitSimtContraction(const KernelRequest &request, const Tile &tile) {
  SimtSchedule schedule(request.planned.nest, tile, request.target);
  Launch launch{.blocks = schedule.tasks(request.planned.nest),
                .threads = schedule.threads(),
                .localBytes = schedule.stages * schedule.stageBytes};
  Kernel k(request, launch, schedule.resident);
  SimtEmitter(k, schedule).emit();
  return launch;
}

} // namespace conv
