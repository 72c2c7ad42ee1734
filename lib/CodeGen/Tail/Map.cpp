// A map's own launch, for every target: see conv/Schedule/MapSchedule.h.
#include "Sums.h"
#include "conv/Problem/Error.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace conv {
namespace {

/// The work of one thread.
class MapEmitter {
public:
  MapEmitter(Kernel &k, const MapSchedule &schedule, Index item)
      : k(k), nest(k.nest), schedule(schedule), tail(k), place(schedule.team, k.thread),
        origin(nest), part(item / schedule.keptTiles()),
        keptRun(item % schedule.keptTiles() * schedule.team.across + place.across) {
    origin.isValid = place.isUsed;
    for (AxisId axis : nest.axesOf(Role::Split))
      origin[axis] = part;
    views.push_back(&nest.inputs.front());
    for (const View &view : present(nest.tail).loads)
      views.push_back(&view);
  }

  void emit() {
    for (const View *view : views) {
      auto moves = [&](AxisId axis) { return movesView(nest, axis, *view); };
      steady.push_back(llvm::any_of(schedule.rows.axes, moves) ? nullptr : load(*view, 0));
    }
    int64_t turns = schedule.steps();
    Values state = tail.nothing(schedule.width, k.target.isGpu() || !schedule.runsAlongRows());
    state = k.loop(0, turns, 1, state,
                   [&](Index turn, Values sums) { return step(part * turns + turn, sums); });
    if (!state.empty())
      storeSums(state);
  }

private:
  Point placedRun(const Point &point, const Walk &walk, Index run, int64_t lane) {
    if (&walk != &schedule.runWalk())
      return k.placed(point, walk, run);
    if (walk.counts.back() % schedule.width != 0)
      return k.placed(point, walk, run * schedule.width + lane);
    Point start = k.placed(point, walk, run, schedule.width);
    start[walk.inner()] = start[walk.inner()] + lane;
    return start;
  }

  Point at(Index row, int64_t lane = 0) {
    return placedRun(placedRun(origin, schedule.kept, keptRun, lane), schedule.rows, row, lane);
  }

  Lanes lanesAt(const Point &point) const {
    AxisId axis = schedule.runWalk().inner();
    return {axis, schedule.width, Index(nest[axis].extent) - point[axis]};
  }

  bool runIsStretched() const {
    const Walk &walk = schedule.runWalk();
    return llvm::any_of(nest.stretches, [&](const Stretch &it) {
      return it.index.uses(walk.inner()) || walk.counts.back() % schedule.width != 0;
    });
  }

  Value laneByLane(llvm::function_ref<Value(int64_t)> single) {
    Values elements;
    for (int64_t lane = 0; lane < schedule.width; ++lane)
      elements.push_back(k.element(single(lane), 0));
    return k.pack(elements);
  }

  Value load(const View &view, Index row) {
    auto source = [&](int64_t lane) { return k.stretched(at(row, lane)); };
    if (k.target.isGpu())
      return loadAlongWalk(k, view, schedule.runWalk(), schedule.width, source);
    Point point = source(0);
    AxisId inner = schedule.runWalk().inner();
    if (movesView(nest, inner, view) && !view.uses(inner))
      return laneByLane([&](int64_t lane) { return k.loadLanes(view, source(lane), {}); });
    return k.loadLanes(view, point, lanesAt(point));
  }

  void store(const View &view, Index row, Value stored, Condition condition = {}) {
    auto pointAt = [&](int64_t lane) {
      Point point = at(row, lane);
      point.isValid = point.isValid & condition;
      return point;
    };
    if (k.target.isGpu())
      return storeAlongWalk(k, view, schedule.runWalk(), stored, pointAt);
    Point point = pointAt(0);
    k.storeLanes(view, point, Code::lanesOf(stored) > 1 ? lanesAt(point) : Lanes(), stored);
  }

  Value filled(Index row, Value values) {
    if (!runIsStretched())
      return k.filled(at(row), values);
    return laneByLane(
        [&](int64_t lane) { return k.filled(at(row, lane), k.slice(values, lane, 1)); });
  }

  Values accumulateOnCpu(Index row, const Values &state, const Values &yielded) {
    Point point = at(row);
    AxisId inner = schedule.rows.inner();
    Value mask = schedule.runsAlongRows()
                     ? k.lanesWithin(point[inner], 1, nest[inner].extent, schedule.width)
                     : nullptr;
    auto add = [&] {
      Values sums = tail.added(state, yielded);
      for (auto [sum, before] : llvm::zip(sums, state))
        sum = mask ? mlir::arith::SelectOp::create(k.b, mask, sum, before) : sum;
      return sums;
    };
    return k.branch(point.isValid, add, [&] { return state; });
  }

  Values step(Index number, Values state) {
    auto rowOf = [&](int64_t i) {
      return (number * schedule.unroll + i) * schedule.team.along + place.along;
    };
    std::vector<Values> arguments(schedule.unroll, steady);
    for (int64_t i = 0; i < schedule.unroll; ++i)
      for (auto [argument, view] : llvm::zip(arguments[i], views))
        argument = argument ? argument : load(*view, rowOf(i));
    std::vector<Values> points;
    std::vector<Condition> valid;
    for (int64_t i = 0; i < schedule.unroll; ++i) {
      Index row = rowOf(i);
      for (auto [argument, view] : llvm::zip(arguments[i], views))
        argument = k.widen(argument, view->type);
      const Values &yielded = points.emplace_back(k.evaluate(*k.tail, arguments[i]));
      valid.push_back(at(row).isValid);
      for (const TailSums::Entry &it : tail.elements)
        store(*it.view, row, k.narrow(filled(row, yielded[it.yielded]), it.view->type));
      if (!state.empty() && !k.target.isGpu())
        state = accumulateOnCpu(row, state, yielded);
    }
    return k.target.isGpu() ? tail.addedAll(state, points, valid) : state;
  }

  void storeSums(Values state) {
    if (schedule.runsAlongRows())
      state = tail.folded(state);
    state = tail.mergedAcross(schedule.team, k.local, state);
    for (const TailSums::Entry &it : tail.sums)
      store(*it.view, 0, tail.readOut(it, state), place.along < 1);
  }

  Kernel &k;
  const Nest &nest;
  const MapSchedule &schedule;
  TailSums tail;
  TeamPlace place;
  Point origin;
  Index part, keptRun;
  std::vector<const View *> views;
  /// By view: its elements if they are the same in all rows, or null.
  Values steady;
};

} // namespace

Launch emitMap(const KernelRequest &request) {
  const Target &target = request.target;
  MapSchedule schedule(request.planned.nest, target);
  int64_t items = schedule.keptTiles() * schedule.parts;
  if (target.isGpu()) {
    Launch launch{
        .blocks = items, .threads = schedule.team.threads(), .localBytes = schedule.sharedBytes};
    Kernel k(request, launch, /*resident=*/schedule.team.threads() > 256 ? 1 : 2);
    k.awaitEarlierKernels();
    MapEmitter(k, schedule, k.block).emit();
    return launch;
  }
  // A task is worth handing to another thread from some thousand vectors on.
  constexpr int64_t kTasksPerThread = 4, kFewestSteps = 1024;
  int64_t perTask = std::max(ceilDiv(items, kTasksPerThread * target.computeUnits),
                             ceilDiv(kFewestSteps, schedule.steps()));
  Launch launch{.blocks = ceilDiv(items, perTask), .threads = 1};
  Kernel k(request, launch);
  Index first = k.block * perTask;
  k.loop(Index::min(Index(items) - first, perTask), [&](Index item) {
    MapEmitter(k, schedule, (first + item).knownIn({0, items - 1})).emit();
  });
  return launch;
}

} // namespace conv
