#include "conv/Schedule/Blocking.h"

#include "conv/Schedule/CpuBlocks.h"

#include <cmath>
#include <numeric>
#include <ranges>

namespace conv {

VectorAccess VectorAccess::widest(const Nest &nest, const View &view) {
  std::optional<AxisId> axis = contiguousAxis(nest, view);
  auto moves = [&](const Dimension &dim) { return axis && dim.index.uses(*axis); };
  if (!axis || std::ranges::count_if(view.dims, moves) != 1)
    return {};
  Walk along{{*axis}, {nest[*axis].extent}};
  return {*axis, runWidth(nest, view, along, kFullAlignment / bytesOf(view.type))};
}

VectorAccess VectorAccess::within(const Blocking &blocking) const {
  return width == 1 ? *this : VectorAccess{axis, std::gcd(width, blocking.sizeOf(axis))};
}

double Blocking::elementsOf(const View &view) const {
  double elements = 1;
  for (const Dimension &dim : view.dims) {
    double points = 1, reach = 1;
    for (auto [axis, coefficient] : dim.index.terms) {
      points *= sizeOf(axis);
      reach += std::abs(coefficient) * unitOf(axis) * (sizeOf(axis) - 1.0);
    }
    elements *= std::min(points, reach);
  }
  return elements;
}

namespace {

/// Estimates the clocks of a blocking on a GPU by counting instructions and cache lines.
class GpuBlockModel {
public:
  GpuBlockModel(const Nest &nest, const Target &target, const Rates &rates)
      : nest(nest), target(target), gpu(rates.gpuBlock), fastestFirst(itemAxes(nest, target)),
        innerStep(nest.volumeOf(Role::Reduction) > 1 ? reductionWalk(nest).inner() : AxisId{}) {
    for (const View &view : nest.inputs)
      accesses.emplace_back(&view, VectorAccess::widest(nest, view));
    accesses.emplace_back(&nest.output, VectorAccess::widest(nest, nest.output));
  }

  double clocks(const Blocking &blocking) const {
    double sums = 1, terms = 1, items = 1, steps = 1;
    for (size_t i = 0; i < nest.axes.size(); ++i) {
      bool isParallel = nest.axes[i].isParallel();
      (isParallel ? sums : terms) *= blocking.sizes[i];
      (isParallel ? items : steps) *= ceilDiv(nest.axes[i].extent, blocking.spanOf(AxisId{i}));
    }
    steps = std::ceil(steps / nest.volumeOf(Role::Split) / nest.volumeOf(Role::Repeat));

    Work step{.issues = gpu.issuesPerStep + sums * terms}, finish{.issues = gpu.issuesPerItem};
    for (const auto &[view, widest] : accesses)
      addAccesses(view == &nest.output ? finish : step, *view, widest.within(blocking), blocking);

    double registers = 24 + sums + std::min(step.elements, 40 + 0.4 * step.elements);
    if (sums > 64 || sums * terms > 1000 || step.accesses > 96 || registers > 200)
      return HUGE_VAL;
    double warps = std::ceil(items / 32 / target.computeUnits);
    double issues = steps * step.issues + finish.issues;
    double busy = warps * std::max(issues / gpu.issuesPerClock,
                                   gpu.clocksPerLine * (steps * step.lines + finish.lines));
    double waiting = std::ceil(warps / std::min(2048 / registers, 48.0)) *
                     ((steps + 1) * gpu.loadLatency + gpu.clocksPerIssue * issues);
    return std::hypot(busy, waiting);
  }

private:
  struct Work {
    double issues = 0, accesses = 0, elements = 0;
    /// The cache lines that a warp touches.
    double lines = 0;
  };

  /// The pieces of memory, of `unit` bytes, that one access of a warp touches.
  double piecesPerWarp(const View &view, const Blocking &blocking, double accessBytes,
                       double unit) const {
    double lanes = 32, pieces = 1, pieceBytes = accessBytes;
    for (AxisId axis : fastestFirst) {
      double count = std::min<double>(lanes, ceilDiv(nest[axis].extent, blocking.sizeOf(axis)));
      AxisId moved = nest[axis].role == Role::Split && &view != &nest.output ? innerStep : axis;
      double gap =
          std::abs(view.strideOf(moved)) * 1.0 * blocking.sizeOf(moved) * bytesOf(view.type);
      if (gap >= unit)
        pieces *= count;
      else
        pieceBytes += gap * (count - 1);
      lanes /= count;
      if (lanes <= 1)
        break;
    }
    return std::max(pieces * std::ceil(pieceBytes / unit), accessBytes * 32 / unit);
  }

  void addAccesses(Work &work, const View &view, VectorAccess vector,
                   const Blocking &blocking) const {
    double elements = blocking.elementsOf(view), conversions = bytesOf(view.type) < 4;
    double count = elements / vector.width;
    work.elements += elements;
    work.accesses += count;
    work.issues += gpu.issuesPerAccess * count + conversions * elements;
    // Loads come from the first-level cache in lines, but stores go through it in sectors.
    double bytes = vector.width * bytesOf(view.type);
    work.lines += count * (&view == &nest.output
                               ? gpu.linesPerSector * piecesPerWarp(view, blocking, bytes, 32)
                               : piecesPerWarp(view, blocking, bytes, 128));
  }

  const Nest &nest;
  const Target &target;
  const decltype(Rates::gpuBlock) &gpu;
  std::vector<AxisId> fastestFirst;
  AxisId innerStep;
  std::vector<std::pair<const View *, VectorAccess>> accesses;
};

/// Gives the clocks of a blocking.
using BlockModel = std::function<double(const Blocking &)>;

} // namespace

static BlockModel blockModelOf(const Nest &nest, const Target &target, const Rates &rates) {
  if (target.isGpu())
    return std::bind_front(&GpuBlockModel::clocks, GpuBlockModel(nest, target, rates));
  return std::bind_front(&CpuBlockModel::clocks, CpuBlockModel(nest, target, rates));
}

static bool canBlock(const Axis &axis) {
  return axis.role != Role::Phase && axis.role != Role::Split && axis.role != Role::Repeat &&
         axis.extent > 1;
}

static Blocking climb(const Nest &nest, const BlockModel &model, Blocking best) {
  best.clocks = model(best);
  for (bool improved = true; improved;) {
    improved = false;
    Blocking start = best;
    for (AxisId axis : nest.allAxes()) {
      Blocking trial = start;
      int64_t most = canBlock(nest[axis]) ? ceilDiv(nest[axis].extent, start.unitOf(axis)) : 0;
      int64_t &size = trial.sizes[axis.index];
      // Small moves keep the axes in balance: one axis must not take all the registers first.
      int64_t longest = std::min({most, std::max<int64_t>(2 * size, 8), int64_t{32}});
      for (size = 1; size <= longest; ++size)
        if (trial.clocks = model(trial); trial.clocks < 0.99 * best.clocks) {
          best = trial;
          improved = true;
        }
    }
  }
  return best;
}

Blocking::Blocking(const Nest &nest, RegisterBlock block, const Target &target)
    : RegisterBlock(std::move(block)), lanes(laneAxis ? target.lanes : 1) {
  sizes.resize(nest.axes.size(), 1);
  bool isLegal = !(laneAxis && target.isGpu());
  for (AxisId axis : nest.allAxes())
    isLegal &= spanOf(axis) == 1 || canBlock(nest[axis]);
  clocks = isLegal ? blockModelOf(nest, target, ratesOf(target))(*this) : HUGE_VAL;
}

/// A patch pays only once its pixels and its taps have both grown, which no single move finds.
/// So some climbs start with a patch along the innermost window, and along the next too.
static void addPatchStarts(const Nest &nest, std::vector<RegisterBlock> &starts,
                           RegisterBlock start) {
  for (const View &input : nest.inputs)
    for (const Dimension &dim : std::views::reverse(input.dims)) {
      auto sums = [&](auto term) { return nest[term.first].role == Role::Reduction; };
      if (std::ranges::count_if(dim.index.terms, sums) != 1 || dim.index.terms.size() < 2)
        continue;
      for (auto [axis, coefficient] : dim.index.terms)
        if (canBlock(nest[axis]) && axis != start.laneAxis)
          start.sizes[axis.index] = evenPiece(nest[axis].extent, 7);
      starts.push_back(start);
    }
}

std::vector<Blocking> bestBlockings(const Nest &nest, const Target &target) {
  constexpr size_t kMostBlockings = 4;
  const RegisterBlock unit{Extents(nest.axes.size(), 1)};
  std::vector<RegisterBlock> starts{unit};
  for (AxisId axis : nest.allAxes()) {
    if (!canBlock(nest[axis]))
      continue;
    if (!target.isGpu()) {
      RegisterBlock start{unit.sizes, axis};
      starts.push_back(start);
      addPatchStarts(nest, starts, start);
    } else if (axis == contiguousAxis(nest, nest.inputs[0]) ||
               axis == contiguousAxis(nest, nest.output)) {
      for (int64_t width : {2, 4, 8}) {
        RegisterBlock start = unit;
        start.sizes[axis.index] = std::min(nest[axis].extent, width);
        starts.push_back(start);
        addPatchStarts(nest, starts, start);
      }
    }
  }

  BlockModel model = blockModelOf(nest, target, kStartingRates);
  std::vector<Blocking> best;
  for (const RegisterBlock &start : starts)
    if (Blocking top = climb(nest, model, {nest, start, target});
        std::isfinite(top.clocks) && std::ranges::count(best, top) == 0)
      best.push_back(top);
  std::ranges::stable_sort(best, {}, &Blocking::clocks);
  best.erase(best.begin() + std::min(best.size(), kMostBlockings), best.end());
  BlockModel fitted = blockModelOf(nest, target, ratesOf(target));
  for (Blocking &blocking : best)
    blocking.clocks = fitted(blocking);
  return best;
}

} // namespace conv
