#include "conv/Schedule/Blocking.h"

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

/// The axes that number work items, fastest first.
static std::vector<AxisId> itemAxes(const Nest &nest, const Target &target) {
  std::vector<AxisId> parallel = nest.allAxes();
  std::erase_if(parallel, [&](AxisId axis) { return !nest[axis].isParallel(); });
  Walk walk = Walk::through(nest, parallel, nest.output);
  std::vector<AxisId> axes(walk.axes.rbegin(), walk.axes.rend());

  // The parts of a split take the steps in turn, so where the reduction is contiguous, they are.
  const View &largest = *std::ranges::max_element(
      nest.inputs, {}, [&](const View &view) { return footprint(nest, view); });
  std::optional<AxisId> nearest = contiguousAxis(nest, largest);
  if (nearest && nest[*nearest].role == Role::Reduction) {
    std::vector<AxisId> split = nest.axesOf(Role::Split);
    nearest = split.empty() || !target.isGpu() ? std::nullopt : std::optional(split.front());
  }
  // A sum reads more than it writes, so its input leads. A copy follows its output first.
  bool inputLeads = nest.volumeOf(Role::Reduction) > 1;
  auto found = std::ranges::find(axes, nearest);
  if (found != axes.end() && found != axes.begin())
    std::rotate(axes.begin() + (inputLeads ? 0 : 1), found, found + 1);
  return axes;
}

std::vector<ItemDigit> itemDigits(const Nest &nest, const Blocking &blocking,
                                  const Target &target) {
  std::vector<ItemDigit> digits;
  for (AxisId axis : itemAxes(nest, target))
    digits.push_back({axis, ceilDiv(nest[axis].extent, blocking.spanOf(axis)), 1});

  // In a transposition, a warp takes 64 bytes of the output from each of several input lines.
  if (digits.size() > 1 && nest.volumeOf(Role::Reduction) == 1 &&
      contiguousAxis(nest, nest.inputs[0]) == digits[1].axis) {
    ItemDigit &first = digits[0];
    int64_t bytes = blocking.spanOf(first.axis) * bytesOf(nest.output.type);
    int64_t low = std::min(ceilDiv(64, bytes), first.count);
    ItemDigit high{first.axis, ceilDiv(first.count, low), low};
    first.count = low;
    digits.insert(digits.begin() + 2, high);
  }
  return digits;
}

namespace {

/// Estimates the clocks of a blocking by counting instructions and cache lines.
class BlockModel {
public:
  BlockModel(const Nest &nest, const Target &target)
      : nest(nest), target(target), fastestFirst(itemAxes(nest, target)),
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

    Work step{.issues = kIssuesPerStep + sums * terms}, finish{.issues = kIssuesPerItem};
    for (const auto &[view, widest] : accesses)
      addAccesses(view == &nest.output ? finish : step, *view, widest.within(blocking), blocking);
    if (!target.isGpu())
      return sums > target.lanes * 1.5 || sums * terms > 160 || step.accesses > 64
                 ? HUGE_VAL
                 : std::ceil(items / target.computeUnits) * (steps * step.issues + finish.issues) /
                       2;

    double registers = 24 + sums + std::min(step.elements, 40 + 0.4 * step.elements);
    if (sums > 64 || sums * terms > 800 || step.accesses > 72 || registers > 200)
      return HUGE_VAL;
    double warps = std::ceil(items / 32 / target.computeUnits);
    double issues = steps * step.issues + finish.issues;
    double busy = warps * std::max(issues / 3, steps * step.lines + finish.lines);
    double waiting = std::ceil(warps / std::min(2048 / registers, 48.0)) *
                     ((steps + 1) * kLoadLatency + 2 * issues);
    return std::hypot(busy, waiting);
  }

private:
  static constexpr double kIssuesPerStep = 20, kIssuesPerItem = 40, kLoadLatency = 600;

  struct Work {
    double issues = 0, accesses = 0, elements = 0;
    /// The cache lines that a warp touches, at about one a clock.
    double lines = 0;
  };

  static double distinctElements(const View &view, const Blocking &blocking) {
    double elements = 1;
    for (const Dimension &dim : view.dims) {
      double points = 1, reach = 1;
      for (auto [axis, coefficient] : dim.index.terms) {
        points *= blocking.sizeOf(axis);
        reach += std::abs(coefficient) * blocking.unitOf(axis) * (blocking.sizeOf(axis) - 1.0);
      }
      elements *= std::min(points, reach);
    }
    return elements;
  }

  double linesPerWarp(const View &view, const Blocking &blocking, double accessBytes) const {
    double lanes = 32, pieces = 1, pieceBytes = accessBytes;
    for (AxisId axis : fastestFirst) {
      double count = std::min<double>(lanes, ceilDiv(nest[axis].extent, blocking.sizeOf(axis)));
      AxisId moved = nest[axis].role == Role::Split && &view != &nest.output ? innerStep : axis;
      double gap =
          std::abs(view.strideOf(moved)) * 1.0 * blocking.sizeOf(moved) * bytesOf(view.type);
      if (gap >= 128)
        pieces *= count;
      else
        pieceBytes += gap * (count - 1);
      if ((lanes /= count) <= 1)
        break;
    }
    return std::max(pieces * std::ceil(pieceBytes / 128), accessBytes / 4);
  }

  void addAccesses(Work &work, const View &view, VectorAccess vector,
                   const Blocking &blocking) const {
    double elements = distinctElements(view, blocking), conversions = bytesOf(view.type) < 4;
    double count = target.isGpu() ? elements / vector.width : elements;
    work.elements += elements;
    work.accesses += count;
    if (target.isGpu()) {
      work.issues += 3.5 * count + conversions * elements;
      work.lines += count * linesPerWarp(view, blocking, vector.width * bytesOf(view.type));
      return;
    }
    int64_t stride = blocking.laneAxis ? view.strideOf(*blocking.laneAxis) : 0;
    work.issues += count * (conversions + (stride == 0 || stride == 1 ? 3 : 4 * target.lanes));
  }

  const Nest &nest;
  const Target &target;
  std::vector<AxisId> fastestFirst;
  AxisId innerStep;
  std::vector<std::pair<const View *, VectorAccess>> accesses;
};

} // namespace

static bool canBlock(const Axis &axis) {
  return axis.role != Role::Phase && axis.role != Role::Split && axis.role != Role::Repeat &&
         axis.extent > 1;
}

static Blocking climb(const Nest &nest, const BlockModel &model, Blocking best) {
  best.clocks = model.clocks(best);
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
        if ((trial.clocks = model.clocks(trial)) < 0.99 * best.clocks) {
          best = trial;
          improved = true;
        }
    }
  }
  return best;
}

Blocking Blocking::of(const Nest &nest, const Target &target) {
  BlockModel model(nest, target);
  Blocking unit{Extents(nest.axes.size(), 1)}, best = climb(nest, model, unit);
  for (AxisId axis : nest.allAxes()) {
    Blocking start = unit;
    if (!canBlock(nest[axis]))
      continue;
    if (!target.isGpu())
      start = {unit.sizes, axis, target.lanes};
    else if (axis == contiguousAxis(nest, nest.inputs[0]) ||
             axis == contiguousAxis(nest, nest.output))
      start.sizes[axis.index] = std::min<int64_t>(nest[axis].extent, 4);
    else
      continue;
    if (Blocking trial = climb(nest, model, start); trial.clocks < best.clocks)
      best = trial;
  }
  return best;
}

} // namespace conv
