// The SIMT emitter: see conv/Schedule/Simt.h.
#include "conv/CodeGen/Kernel.h"
#include "conv/CodeGen/Ptx.h"
#include "conv/Schedule/Simt.h"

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
      : k(k), schedule(schedule), fragment(schedule.fragment), task(k.taskOf(schedule, k.block)),
        lane(k.thread % fragment.lanes), warpExtent{schedule.rows.size / schedule.warpRows,
                                                    schedule.columns.size / schedule.warpColumns},
        warpStart{k.thread / fragment.lanes / schedule.warpColumns * warpExtent[0],
                  k.thread / fragment.lanes % schedule.warpColumns * warpExtent[1]},
        laneRows(warpExtent[0] / fragment.rows * fragment.laneRows),
        laneColumns(warpExtent[1] / fragment.columns * fragment.laneRuns * fragment.run) {}

  void emit() {
    k.awaitEarlierKernels();
    deposit(fetch(task.firstStep), 0);
    gpu::syncBlock(k);
    Values zeros(laneRows * laneColumns, k.zero(k.typeOf(k.nest.sumType())));
    store(k.loop(task.firstStep, task.endStep, 1, zeros, [&](Index step, Values sums) {
      Index stage = (step - task.firstStep) % 2;
      std::array next = fetch(step + 1);
      if (schedule.engine == Engine::Fma)
        multiplyWithFma(stage, sums);
      else if (schedule.engine == Engine::Mfma)
        multiplyWithMfma(stage, sums);
      else
        multiplyWithMma(stage, sums);
      deposit(next, Index(1) - stage);
      gpu::syncBlock(k);
      return sums;
    }));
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

  std::array<Values, 2> fetch(Index step) {
    std::array<Values, 2> runs;
    for (size_t input : {0, 1})
      for (const Spot &spot : spotsOf(input)) {
        const TiledWalk &side = schedule.sideOf(input);
        Point point = k.placed(task.point, side, task.tile.at(input) * side.size + spot.side);
        point = atDepth(point, step, spot.deep);
        point.isValid = point.isValid & spot.isUsed & (step < task.endStep);
        runs.at(input).push_back(
            k.loadRun(k.nest.inputs[input], point, schedule.operands.at(input).width));
      }
    return runs;
  }

  Value sharedAt(size_t input, Index stage, Index side, Index deep) {
    const SimtOperand &operand = schedule.operands.at(input);
    Index line = operand.liesAlongSide ? deep : side, within = operand.liesAlongSide ? side : deep;
    return k.advance(k.local, stage * schedule.stageBytes + line * operand.pitch +
                                  within * bytesOf(schedule.sharedType) + operand.offset);
  }

  void deposit(const std::array<Values, 2> &runs, Index stage) {
    for (size_t input : {0, 1})
      for (auto [spot, run] : llvm::zip(spotsOf(input), runs.at(input)))
        k.when(spot.isUsed, [&] { depositRun(input, stage, spot, run); });
  }

  void depositRun(size_t input, Index stage, const Spot &spot, Value run) {
    const SimtOperand &operand = schedule.operands.at(input);
    ElementType type = k.nest.inputs[input].type;
    if (schedule.engine == Engine::Fma)
      run = k.widen(run, type);
    else if (schedule.engine == Engine::Mma && type == ElementType::F32)
      run = ptx::roundToTf32(k, run);
    if (operand.readsAlongSide == operand.liesAlongSide)
      return k.store(sharedAt(input, stage, spot.side, spot.deep), run);
    for (int64_t i = 0; i < operand.width; ++i) {
      Value pointer = operand.readsAlongSide ? sharedAt(input, stage, spot.side + i, spot.deep)
                                             : sharedAt(input, stage, spot.side, spot.deep + i);
      k.store(pointer, k.element(run, i));
    }
  }

  /// The place in the block's tile of this lane's row `i`, and of its column `j`.
  Index rowOf(int64_t i) const {
    Index within = schedule.engine == Engine::Fma    ? lane / 8 * 4 + i % 4
                   : schedule.engine == Engine::Mfma ? lane % 16
                                                     : lane / 4 + i % 2 * 8;
    return warpStart[0] + within + i / fragment.laneRows * fragment.rows;
  }
  Index columnOf(int64_t j) const {
    int64_t between = fragment.columns / fragment.laneRuns;
    Index which = schedule.engine == Engine::Mfma ? lane / 16 : lane % (between / fragment.run);
    return warpStart[1] + which * fragment.run + (j / fragment.run * between + j % fragment.run);
  }

  void multiplyWithFma(Index stage, Values &sums) {
    auto loadFours = [&](size_t input, int64_t count, int64_t deep) {
      Values elements;
      for (int64_t i = 0; i < count; i += 4) {
        Value pointer = sharedAt(input, stage, input == 0 ? rowOf(i) : columnOf(i), deep);
        Value four = k.load(pointer, k.vectorOf(schedule.sharedType, 4));
        for (int64_t j = 0; j < 4; ++j)
          elements.push_back(k.element(four, j));
      }
      return elements;
    };
    for (int64_t deep = 0; deep < schedule.reduction.size; ++deep) {
      Values a = loadFours(0, laneRows, deep), b = loadFours(1, laneColumns, deep);
      for (int64_t i = 0; i < laneRows; ++i)
        for (int64_t j = 0; j < laneColumns; ++j)
          sums[i * laneColumns + j] = k.multiplyAdd(a[i], b[j], sums[i * laneColumns + j]);
    }
  }

  /// For every 16 positions of the warp's side: four matrices, the side's halves varying first.
  std::vector<Values> loadFragments(size_t input, Index stage, int64_t deep) {
    bool transposes = schedule.operands.at(input).liesAlongSide;
    Index side = transposes ? lane / 8 % 2 * 8 : lane % 16;
    Index depth = lane / 16 * (fragment.depth / 2) + (transposes ? lane % 8 : 0);
    std::vector<Values> fragments;
    for (int64_t first = 0; first < warpExtent.at(input); first += 16)
      fragments.push_back(ptx::loadMatrices(
          k, sharedAt(input, stage, warpStart.at(input) + side + first, depth + deep), transposes));
    return fragments;
  }

  void multiplyWithMma(Index stage, Values &sums) {
    for (int64_t deep = 0; deep < schedule.reduction.size; deep += fragment.depth) {
      std::vector<Values> a = loadFragments(0, stage, deep), b = loadFragments(1, stage, deep);
      for (int64_t i = 0; i < laneRows; i += 2)
        for (int64_t j = 0; j < laneColumns; j += 2) {
          Value *upper = &sums[i * laneColumns + j], *lower = upper + laneColumns;
          const Values &words = b[j / 4];
          Values added = ptx::multiplyFragments(k, schedule.sharedType, a[i / 2],
                                                {words[j / 2 % 2], words[j / 2 % 2 + 2]},
                                                {upper[0], upper[1], lower[0], lower[1]});
          std::copy_n(added.begin(), 2, upper);
          std::copy_n(added.begin() + 2, 2, lower);
        }
    }
  }

  /// The operands are exchanged, so that a lane's four sums are neighbouring columns.
  void multiplyWithMfma(Index stage, Values &sums) {
    int64_t perLane = fragment.depth / 4;
    std::array<Values, 2> fragments;
    for (size_t input : {0, 1})
      for (int64_t first = 0; first < warpExtent.at(input); first += 16)
        fragments.at(input).push_back(k.load(
            sharedAt(input, stage, warpStart.at(input) + lane % 16 + first, lane / 16 * perLane),
            k.vectorOf(schedule.sharedType, perLane)));
    for (int64_t i = 0; i < laneRows; ++i)
      for (int64_t j = 0; j < laneColumns; j += 4) {
        llvm::MutableArrayRef<Value> four(&sums[i * laneColumns + j], 4);
        Value added = amd::multiplyFragments(k, schedule.sharedType, fragments[1][j / 4],
                                             fragments[0][i], k.pack(four));
        for (auto [place, sum] : llvm::enumerate(four))
          sum = k.element(added, static_cast<int64_t>(place));
      }
  }

  void store(const Values &sums) {
    for (int64_t i = 0; i < laneRows; ++i) {
      Point row = k.placed(task.point, schedule.rows, task.tile[0] * schedule.rows.size + rowOf(i));
      for (int64_t j = 0; j < laneColumns; j += fragment.run) {
        Value run = k.pack(llvm::ArrayRef(sums).slice(i * laneColumns + j, fragment.run));
        k.storeSums(row, schedule.columns, task.tile[1] * schedule.columns.size + columnOf(j), run);
      }
    }
  }

  Kernel &k;
  const SimtSchedule &schedule;
  const Fragment &fragment;
  Task task;
  Index lane;
  std::array<int64_t, 2> warpExtent;
  std::array<Index, 2> warpStart;
  /// A lane's sums form a matrix of this size, row by row.
  int64_t laneRows, laneColumns;
};

} // namespace

Launch emitSimtContraction(const KernelRequest &request, const Tile &tile) {
  SimtSchedule schedule(request.step.nest, tile);
  Launch launch{.blocks = schedule.tasks(request.step.nest),
                .threads = schedule.threads(),
                .localBytes = 2 * schedule.stageBytes};
  Kernel k(request, launch, schedule.resident());
  SimtEmitter(k, schedule).emit();
  return launch;
}

} // namespace conv
