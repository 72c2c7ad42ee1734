// The emitter of stencils, copies and sums, for every target: see conv/Schedule/Blocking.h. A value
// is a scalar on a GPU, and a vector along the lane axis on the CPU.
#include "conv/CodeGen/Kernel.h"
#include "conv/Problem/Error.h"
#include "conv/Schedule/Blocking.h"

#include <cmath>

namespace conv {
namespace {

/// How far a point of a block lies from the block's first, by axis.
using Offsets = Extents;

class BlockEmitter {
public:
  BlockEmitter(Kernel &k, const Blocking &blocking, const ItemOrder &order)
      : k(k), nest(k.nest), blocking(blocking), order(order), outputs(offsetsOf(/*parallel=*/true)),
        terms(offsetsOf(/*parallel=*/false)),
        isPlainCopy(nest.inputs.size() == 1 && nest.volumeOf(Role::Reduction) == 1 &&
                    !nest.finishes && nest.inputs[0].type == nest.output.type) {}

  void emitItem(const Point &origin) {
    if (isPlainCopy)
      return store(origin, llvm::map_to_vector(
                               outputs, [&](const Offsets &at) { return valueOf(0, origin, at); }));

    const Walk &steps = order.steps;
    int64_t parts = nest.volumeOf(Role::Split), share = ceilDiv(steps.length(), parts);
    Index part = parts > 1 ? origin[nest.axesOf(Role::Split).front()] : 0;
    // On a GPU the parts of a split take the steps in turn, so that neighbours read the same lines.
    bool takesTurns = k.target.isGpu();
    Index first = takesTurns ? part : part * share;
    Index end = takesTurns ? steps.length() : Index::min(first + share, steps.length());

    mlir::Type type =
        k.target.isGpu() ? k.typeOf(nest.sumType()) : k.vectorOf(nest.sumType(), blocking.lanes);
    store(origin, k.loop(first, end, takesTurns ? parts : 1, Values(outputs.size(), k.zero(type)),
                         [&](Index step, Values sums) {
                           accumulate(stepOrigin(origin, steps, step), sums);
                           return sums;
                         }));
  }

private:
  /// The points of a block along its parallel axes, or along the others.
  std::vector<Offsets> offsetsOf(bool parallel) const {
    std::vector<Offsets> points{Offsets(nest.axes.size(), 0)};
    for (AxisId axis : nest.allAxes()) {
      if (nest[axis].isParallel() != parallel)
        continue;
      std::vector<Offsets> longer;
      for (Offsets point : points)
        for (int64_t i = 0; i < blocking.sizeOf(axis); ++i) {
          point[axis.index] = i * blocking.unitOf(axis);
          longer.push_back(point);
        }
      points = longer;
    }
    return points;
  }

  Point stepOrigin(Point point, const Walk &steps, Index step) const {
    for (size_t digit = steps.axes.size(); digit-- > 0;) {
      AxisId axis = steps.axes[digit];
      point[axis] = (digit == 0 ? step : step % steps.counts[digit]) * blocking.spanOf(axis);
      step = step / steps.counts[digit];
    }
    return point;
  }

  Point shifted(Point point, const Offsets &offsets) const {
    for (AxisId axis : nest.allAxes())
      point[axis] = point[axis] + offsets[axis.index];
    return point;
  }

  /// Whether the last block, which may overhang, has this point on its parallel or other axes.
  Condition isInNest(const Point &point, bool parallel) const {
    Condition holds;
    for (AxisId axis : nest.allAxes())
      if (nest[axis].isParallel() == parallel && nest[axis].role != Role::Derived)
        holds = holds & (point[axis] < nest[axis].extent);
    return holds;
  }

  Lanes lanesAt(const Point &point, bool stopsAtEnd) const {
    Lanes lanes{blocking.laneAxis, blocking.lanes};
    if (lanes.axis && stopsAtEnd)
      lanes.count = Index(nest[*lanes.axis].extent) - point[*lanes.axis];
    return lanes;
  }

  bool sumsAcrossLanes() const {
    return blocking.laneAxis && !nest[*blocking.laneAxis].isParallel();
  }

  /// An input at a point of the block, or null for a factor that is known to be padding. Points
  /// that name the same element share one load.
  Value valueOf(size_t input, const Point &origin, Offsets offsets) {
    const View &view = nest.inputs[input];
    VectorAccess vector =
        k.target.isGpu() ? VectorAccess::widest(nest, view).within(blocking) : VectorAccess{};
    int64_t lane = vector.width > 1 ? offsets[vector.axis.index] % vector.width : 0;
    if (lane > 0)
      offsets[vector.axis.index] -= lane;

    Extents element{static_cast<int64_t>(input),
                    blocking.laneAxis && sumsAcrossLanes() ? offsets[blocking.laneAxis->index] : 0};
    for (const Dimension &dim : view.dims) {
      int64_t &distance = element.emplace_back();
      for (auto [axis, coefficient] : dim.index.terms)
        distance += coefficient * offsets[axis.index];
    }
    Values &values = loaded[element];
    if (values.empty())
      values = load(view, shifted(origin, offsets), vector.width);
    return values[lane];
  }

  Values load(const View &view, const Point &point, int64_t width) {
    if (nest.inputs.size() > 1 && k.isInBounds(view, point, blocking.laneAxis).isNever())
      return Values(width);
    Value run = k.target.isGpu() ? k.loadRun(view, point, width)
                                 : k.loadLanes(view, point, lanesAt(point, sumsAcrossLanes()));
    if (!isPlainCopy)
      run = k.widen(run, view.type);
    if (!k.target.isGpu())
      return {run};
    return llvm::map_to_vector(llvm::seq(width),
                               [&](int64_t lane) { return k.element(run, lane); });
  }

  void accumulate(const Point &origin, Values &sums) {
    for (const Offsets &term : terms) {
      Condition counts = isInNest(shifted(origin, term), /*parallel=*/false);
      for (auto [output, sum] : llvm::zip(outputs, sums)) {
        Offsets at = term;
        std::ranges::transform(at, output, at.begin(), std::plus{});
        Values factors;
        for (size_t input = 0; input < nest.inputs.size(); ++input)
          factors.push_back(valueOf(input, origin, at));
        if (llvm::is_contained(factors, Value()))
          continue;
        Value added = factors.size() == 1 ? k.add(sum, factors[0])
                                          : k.multiplyAdd(factors[0], factors[1], sum);
        sum = k.select(counts, added, sum);
      }
    }
  }

  void storeOnCpu(const Point &point, Value sums) {
    Lanes lanes = sumsAcrossLanes() ? Lanes{} : lanesAt(point, /*stopsAtEnd=*/true);
    if (sumsAcrossLanes())
      sums = k.sumOfLanes(sums);
    k.storeLanes(point, lanes, isPlainCopy ? sums : k.finishLanes(point, lanes, sums));
  }

  void store(const Point &origin, const Values &sums) {
    VectorAccess vector = k.target.isGpu()
                              ? VectorAccess::widest(nest, nest.output).within(blocking)
                              : VectorAccess{};
    Walk along;
    if (vector.width > 1)
      along = {{vector.axis}, {nest[vector.axis].extent}};
    for (Offsets offsets : outputs) {
      if (vector.width > 1 && offsets[vector.axis.index] % vector.width != 0)
        continue;
      Point point = shifted(origin, offsets);
      point.isValid = isInNest(point, /*parallel=*/true);
      Values run;
      for (int64_t lane = 0; lane < vector.width; ++lane) {
        if (lane > 0)
          ++offsets[vector.axis.index];
        run.push_back(sums[llvm::find(outputs, offsets) - outputs.begin()]);
      }
      if (!k.target.isGpu())
        storeOnCpu(point, run.front());
      else if (isPlainCopy)
        k.storeRun(point, k.pack(run));
      else
        k.storeSums(point, along, vector.width > 1 ? point[vector.axis] : 0, k.pack(run));
    }
  }

  Kernel &k;
  const Nest &nest;
  const Blocking &blocking;
  const ItemOrder &order;
  std::vector<Offsets> outputs, terms;
  /// A plain copy moves its bits as they are.
  bool isPlainCopy;
  std::map<Extents, Values> loaded;
};

} // namespace

Launch emitBlocks(const KernelRequest &request) {
  const Nest &nest = request.step.nest;
  const Target &target = request.target;
  const std::optional<RegisterBlock> &given = request.step.block;
  Blocking blocking = given ? Blocking(nest, *given, target) : bestBlockings(nest, target).front();
  if (!std::isfinite(blocking.clocks))
    refuse("the block does not fit the registers of ", target.name);
  ItemOrder order(nest, blocking, target);
  int64_t items = 1;
  for (const ItemDigit &digit : order.digits)
    items *= digit.count;

  // A CPU thread takes several tasks, so that one that is held up does not hold up the rest.
  constexpr int64_t kThreadsPerBlock = 128, kTasksPerThread = 16;
  int64_t perBlock =
      target.isGpu() ? kThreadsPerBlock : ceilDiv(items, kTasksPerThread * target.computeUnits);
  Launch launch{.blocks = ceilDiv(items, perBlock), .threads = target.isGpu() ? perBlock : 1};
  Kernel k(request, launch);
  auto emitItem = [&](Index item) {
    item = item.knownIn({0, items - 1});
    Point origin(nest);
    for (const ItemDigit &digit : order.digits) {
      origin[digit.axis] =
          origin[digit.axis] + item % digit.count * (digit.step * blocking.spanOf(digit.axis));
      item = item / digit.count;
    }
    k.derive(origin);
    BlockEmitter(k, blocking, order).emitItem(origin);
  };

  Index first = k.block * perBlock;
  if (target.isGpu()) {
    k.awaitEarlierKernels();
    k.when(first + k.thread < items, [&] { emitItem(first + k.thread); });
  } else {
    k.loop(Index::min(Index(items) - first, perBlock), [&](Index item) { emitItem(first + item); });
  }
  return launch;
}

} // namespace conv
