// The SIMT emitter: see conv/Schedule/Simt.h.
//
// A step multiplies its stage level by level. It hands over to the next step once it has read the
// last level and before it multiplies that, so the matrix units have work during the handover:
//
//   through registers   write the next step's runs, load those of the step after it, barrier
//   by copies           wait for the next step's copies, barrier, start to refill this stage
//
// Either way a load has at least one whole step in which to arrive.
#include "Gather.h"
#include "WarpTile.h"
#include "conv/CodeGen/Feeding.h"
#include "conv/CodeGen/Ptx.h"

namespace conv::simt {
namespace {

/// What one step leaves to the next.
struct Carried {
  Values sums;
  /// Of the stage's first level, if warps look ahead.
  Values fragments;
  /// The next step's runs, of the inputs that pass through registers.
  std::array<Values, 2> runs;
  /// The byte at which the stage starts.
  Values stage;

  auto parts() { return llvm::concat<Value>(sums, fragments, runs[0], runs[1], stage); }
};

class SimtEmitter {
public:
  SimtEmitter(Kernel &k, const SimtSchedule &schedule)
      : k(k), schedule(schedule), task(k.taskOf(schedule, k.block)), warp(k, schedule),
        tiles{SharedTile(k, schedule, 0), SharedTile(k, schedule, 1)},
        gathers{Gather(k, schedule, task, 0), Gather(k, schedule, task, 1)},
        copyParts(schedule.stages > 2 ? schedule.levels() : 1) {}

  void emit() {
    k.awaitEarlierKernels();
    Values sums = schedule.hasOneStep ? sumOnlyStep() : sumSteps();
    // Copies past the last step still write zeros, and a wait covers only those that are committed.
    commitCopies();
    if (schedule.output.pitch > 0)
      awaitStage(0);
    else if (schedule.copies())
      ptx::awaitCopies(k, 0);
    storeTile(k, schedule, task, warp, sums);
  }

private:
  Values sumOnlyStep() {
    for (int64_t part = 0; part < copyParts; ++part)
      copy(task.firstStep, 0, part);
    commitCopies();
    deposit(load(task.firstStep), 0);
    awaitStage(0);
    Values sums = warp.zeros();
    for (int64_t level = 0; level < schedule.levels(); ++level)
      warp.multiply(readLevel(0, level), sums);
    return sums;
  }

  Values sumSteps() {
    Carried state = fill();
    Values total = k.loop(task.firstStep, task.endStep, 1, Values(llvm::to_vector(state.parts())),
                          [&](Index step, const Values &values) {
                            llvm::copy(values, state.parts().begin());
                            sumStep(step, state);
                            return Values(llvm::to_vector(state.parts()));
                          });
    total.truncate(state.sums.size());
    return total;
  }

  Carried fill() {
    int64_t last = schedule.stages - 1;
    for (int64_t stage = 0; stage < last; ++stage) {
      for (int64_t part = 0; part < copyParts; ++part)
        copy(task.firstStep + stage, stage * schedule.stageBytes, part);
      commitCopies();
    }
    copy(task.firstStep + last, last * schedule.stageBytes, 0);
    deposit(load(task.firstStep), 0);
    Carried state{.sums = warp.zeros(), .runs = load(task.firstStep + 1), .stage{k.integer(0, 32)}};
    awaitStage(schedule.stages - 2);
    if (schedule.looksAhead)
      state.fragments = readLevel(0, 0);
    return state;
  }

  void sumStep(Index step, Carried &state) {
    int64_t bytes = schedule.stageBytes, last = (schedule.stages - 1) * bytes;
    Index stage(k, state.stage[0], {0, last});
    Index next = Index::select(stage == last, 0, stage + bytes).knownIn({0, last});
    Index spent = Index::select(stage == 0, last, stage - bytes).knownIn({0, last});
    state.stage = {next.get(k, 32)};

    Values fragments = schedule.looksAhead ? state.fragments : readLevel(stage, 0);
    for (int64_t level = 1; level < schedule.levels(); ++level) {
      Values later = schedule.looksAhead ? readLevel(stage, level) : Values();
      if (level < copyParts)
        copy(step + (schedule.stages - 1), spent, level);
      warp.multiply(fragments, state.sums);
      fragments = schedule.looksAhead ? later : readLevel(stage, level);
      // LLVM would read ever further ahead, until it lacks a few registers.
      if (schedule.fragment.instruction->engine == Engine::Mfma)
        pinOrder();
    }
    commitCopies();
    passRuns(step, next, state.runs);
    if (schedule.looksAhead) {
      awaitStage(schedule.stages - 2);
      state.fragments = readLevel(next, 0);
      copy(step + schedule.stages, stage, 0);
    }
    warp.multiply(fragments, state.sums);
    if (!schedule.looksAhead) {
      pinOrder();
      gpu::syncShared(k);
    }
  }

  /// Left to itself, LLVM would issue AMD's loads just before their use.
  void passRuns(Index step, Index next, std::array<Values, 2> &runs) {
    pinOrder();
    if (schedule.stages == 1)
      gpu::syncShared(k);
    deposit(runs, next);
    runs = load(step + 2);
    pinOrder();
  }

  void pinOrder() {
    if (k.target.isAmd())
      amd::pinOrder(k);
  }

  std::array<Values, 2> load(Index step) {
    std::array<Values, 2> runs;
    for (size_t input : {0, 1})
      if (!schedule.operands.at(input).isCopied)
        runs.at(input) = gathers.at(input).load(step);
    return runs;
  }

  void deposit(const std::array<Values, 2> &runs, Index stage) {
    for (size_t input : {0, 1})
      tiles.at(input).deposit(runs.at(input), stage);
  }

  void copy(Index step, Index stage, int64_t part) {
    for (size_t input : {0, 1})
      if (schedule.operands.at(input).isCopied)
        gathers.at(input).copy(step, tiles.at(input), stage, part, copyParts);
  }

  void commitCopies() {
    if (schedule.copies())
      ptx::commitCopies(k);
  }

  /// The copies of the `pending` steps after it may still be running.
  void awaitStage(int64_t pending) {
    if (schedule.copies())
      ptx::awaitCopies(k, pending);
    gpu::syncShared(k);
  }

  Values readLevel(Index stage, int64_t level) {
    Values fragments;
    for (size_t input : {0, 1})
      for (int64_t first = 0; first < schedule.warpSide(input);
           first += schedule.fragment.sides.at(input))
        fragments.push_back(
            tiles.at(input).readFragment(stage, {first, level * schedule.fragment.depth}));
    return fragments;
  }

  Kernel &k;
  const SimtSchedule &schedule;
  Task task;
  WarpTile warp;
  std::array<SharedTile, 2> tiles;
  std::array<Gather, 2> gathers;
  /// A ring with time to spare spreads a step's copies over the levels, lest they queue up.
  int64_t copyParts;
};

} // namespace
} // namespace conv::simt

namespace conv {

Launch emitSimtContraction(const KernelRequest &request, const Tile &tile) {
  SimtSchedule schedule(request.planned.nest, tile, request.target);
  Launch launch{.blocks = schedule.tasks(request.planned.nest),
                .threads = schedule.threads(),
                .localBytes = schedule.sharedBytes()};
  Kernel k(request, launch, schedule.resident);
  if (request.target.isAmd())
    amd::claimRegisters(k, launch.threads, schedule.resident);
  simt::SimtEmitter(k, schedule).emit();
  return launch;
}

} // namespace conv
