// A prologue on an input that TMA loads. TMA brings the prologue's first operand, and the consumers
// rewrite it in shared memory while their multiplies of the stage before are still running. A patch
// is thus computed once for all the taps that slide over it.
#include "Rewrite.h"

#include "../Tail/Sums.h"
#include "conv/CodeGen/Ptx.h"
#include "conv/Problem/Error.h"
#include "conv/Schedule/HopperFusion.h"

namespace conv::hopper {
namespace {

class Rewriter {
public:
  Rewriter(const Pipeline &pipeline, const Task &task, Index step, Index stage, Index consumer)
      : k(pipeline.k), schedule(pipeline.schedule), task(task), step(step), consumer(consumer),
        input(present(k.nest.prologue).input), start(pipeline.offsetOf(input, step, stage)) {
    if (std::string objection = objectionToRewriting(k.nest, schedule); !objection.empty())
      refuse("the launch cannot run its prologue: ", objection);
    for (View view : llvm::drop_begin(present(k.nest.prologue).loads)) {
      std::erase_if(view.dims, [](const Dimension &dim) { return dim.stride == 0; });
      loads.push_back(view);
    }
  }

  void emit() {
    constexpr int64_t kRunsAtOnce = 4;
    int64_t threads = kWarpgroupSize * (ownsLines ? 1 : schedule.consumers);
    int64_t lines = operand.panelLines / (ownsLines ? schedule.consumers : 1);
    int64_t perRound = threads / runsPerLine;
    Index own = k.thread % threads / runsPerLine;
    for (int64_t panel = 0; panel < operand.panels; ++panel) {
      Index place = k.thread % runsPerLine * width + panel * operand.lineLength;
      steady.assign(loads.size(), nullptr);
      for (int64_t first = 0; first < lines; first += kRunsAtOnce * perRound) {
        std::vector<Run> runs;
        for (int64_t line = first; line < std::min(first + kRunsAtOnce * perRound, lines);
             line += perRound)
          runs.push_back(fetch(panel, place, own + line + consumer * (ownsLines ? lines : 0),
                               own + line < lines));
        llvm::for_each(runs, [&](const Run &run) { rewrite(run); });
      }
    }
    ptx::publishStores(k);
    ptx::syncThreads(k, ownsLines ? consumer + kFirstOwnBarrier : kConsumersBarrier, threads);
  }

private:
  /// 16 bytes of a line.
  struct Run {
    Value address;
    Condition isUsed, isInside;
    /// As they lie in memory.
    Values arguments;
  };

  Point alongLine(const Point &point, Index place) const {
    Index tile = operand.liesAlongSide ? task.tile.at(input) : step;
    return k.placed(point, along, tile * along.size + place);
  }

  /// A patch runs on past the last pixel of a row, where only the view's own bounds count.
  Point atLine(Index line) const {
    Index tile = operand.liesAlongSide ? step : task.tile.at(input);
    Index position = tile * across.size + line;
    Slide slide = schedule.slideOf(input);
    if (slide.taps == 1)
      return k.placed(task.point, across, position);
    Walk rows = across;
    rows.axes.pop_back();
    rows.counts.pop_back();
    Point point = k.placed(task.point, rows, position / across.counts.back());
    point[across.inner()] = rows.axes.empty() ? position : position % across.counts.back();
    point[slide.axis] = slide.firstTap();
    return point;
  }

  /// The swizzle is an exclusive or of the address's bits from 7 on into those from 4 on.
  Value addressOf(int64_t panel, Index line) const {
    constexpr int64_t kBankBytes = 128;
    Index turn = line % 8 / (kBankBytes / operand.lineBytes());
    Index run(
        k, mlir::arith::XOrIOp::create(k.b, (k.thread % runsPerLine).get(k, 32), turn.get(k, 32)),
        {0, runsPerLine - 1});
    return k.advance(k.local, start + line * operand.lineBytes() + run * kFullAlignment +
                                  panel * operand.panelBytes());
  }

  Run fetch(int64_t panel, Index place, Index line, Condition isUsed) {
    line = Index::min(line, operand.panelLines - 1);
    Point point = atLine(line);
    Run run{addressOf(panel, line), isUsed, k.isInBounds(view, alongLine(point, place)), {}};
    run.arguments.push_back(k.load(run.address, k.vectorOf(view.type, width)));
    for (auto [load, known] : llvm::zip(loads, steady)) {
      auto moves = [&, &load = load](AxisId axis) { return movesView(k.nest, axis, load); };
      bool isSteady = llvm::none_of(across.axes, moves);
      if (!known || !isSteady)
        known = loadAlongWalk(k, load, along, width, [&](int64_t lane) {
          Point at = alongLine(point, place + lane);
          // The view's own bounds keep the load safe.
          at.isValid = true;
          return k.stretched(at);
        });
      run.arguments.push_back(known);
    }
    return run;
  }

  void rewrite(const Run &run) {
    Values arguments;
    for (auto [stored, load] : llvm::zip(run.arguments, present(k.nest.prologue).loads))
      arguments.push_back(k.widen(stored, load.type));
    Value made = k.narrow(k.evaluate(*k.prologue, arguments).front(), view.type);
    // Outside the image, TMA has left the zeros that belong there.
    k.when(run.isUsed & run.isInside, [&] { k.store(run.address, made); });
  }

  Kernel &k;
  const HopperSchedule &schedule;
  const Task &task;
  Index step, consumer;
  size_t input;
  Index start;
  const View &view = k.nest.inputs[input];
  const HopperOperand &operand = schedule.operands.at(input);
  const TiledWalk &along = operand.liesAlongSide ? schedule.sideOf(input) : schedule.reduction;
  const TiledWalk &across = operand.liesAlongSide ? schedule.reduction : schedule.sideOf(input);
  int64_t width = kFullAlignment / bytesOf(view.type), runsPerLine = operand.lineLength / width;
  /// Whether each consumer multiplies lines that no other does.
  bool ownsLines = input == 0 && !operand.liesAlongSide && schedule.slideOf(input).taps == 1;
  std::vector<View> loads;
  /// By load: what the last line had.
  Values steady;
};

} // namespace

void rewriteStage(const Pipeline &pipeline, const Task &task, Index step, Index stage,
                  Index consumer) {
  Rewriter(pipeline, task, step, stage, consumer).emit();
}

} // namespace conv::hopper
