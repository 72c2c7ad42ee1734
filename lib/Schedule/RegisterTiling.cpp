#include "conv/Schedule/RegisterTiling.h"

#include "conv/Schedule/CpuRegisters.h"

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

VectorAccess VectorAccess::within(const RegisterTiling &tiling) const {
  return width == 1 ? *this : VectorAccess{axis, std::gcd(width, tiling.sizeOf(axis))};
}

static double elementsAlong(const Dimension &dim, const RegisterTiling &tiling) {
  double points = 1, reach = 1;
  for (auto [axis, coefficient] : dim.index.terms) {
    points *= tiling.sizeOf(axis);
    reach += std::abs(coefficient) * tiling.unitOf(axis) * (tiling.sizeOf(axis) - 1.0);
  }
  return std::min(points, reach);
}

double RegisterTiling::elementsOf(const View &view) const {
  double elements = 1;
  for (const Dimension &dim : view.dims)
    elements *= elementsAlong(dim, *this);
  return elements;
}

/// The instructions that a tile's accesses take because sizes are arguments: a check for each place
/// along such an extent, and an address for each along such a stride.
static double issuesForArguments(const View &view, const RegisterTiling &tiling, double accesses) {
  constexpr double kPerCheck = 2, kPerAddress = 2;
  double checks = 1, addresses = 1;
  for (const Dimension &dim : view.dims) {
    checks *= dim.extent.isConstant() ? 1 : elementsAlong(dim, tiling);
    addresses *= dim.stride.isConstant() ? 1 : elementsAlong(dim, tiling);
  }
  return kPerCheck * (std::min(checks, accesses) - 1) +
         kPerAddress * (std::min(addresses, accesses) - 1);
}

/// The empty part of the last tile counts twice where the extent is an argument, since it weighs
/// most on the extents below the typical one.
static double tilesAlong(const Size &extent, int64_t span) {
  return expectedPieces(extent, span) + (extent.isConstant() ? 0 : (span - 1) / 2.0 / span);
}

RegisterTiling::Counts RegisterTiling::countsIn(const Nest &nest) const {
  Counts counts;
  for (size_t i = 0; i < nest.axes.size(); ++i) {
    bool isParallel = nest.axes[i].isParallel();
    (isParallel ? counts.sums : counts.terms) *= sizes[i];
    (isParallel ? counts.items : counts.steps) *=
        tilesAlong(nest.axes[i].extent, spanOf(AxisId{i}));
  }
  counts.steps = std::ceil(counts.steps / nest.volumeOf(Role::Split) / nest.volumeOf(Role::Repeat));
  return counts;
}

namespace {

/// Estimates the clocks of a tiling on a GPU by counting instructions and cache lines.
class GpuRegisterModel {
public:
  GpuRegisterModel(const Nest &nest, const Target &target, const Rates &rates)
      : nest(nest), target(target), gpu(rates.gpuRegisterTile) {
    std::vector<AxisId> fastestFirst = itemAxes(nest, target);
    AxisId innerStep = nest.volumeOf(Role::Reduction) != 1 ? reductionWalk(nest).inner() : AxisId{};
    auto add = [&](const View &view) {
      Access &access = accesses.emplace_back(Access{&view, VectorAccess::widest(nest, view)});
      for (AxisId axis : fastestFirst) {
        AxisId moved = nest[axis].role == Role::Split && &view != &nest.output ? innerStep : axis;
        access.moves.push_back({axis, moved, std::abs(view.strideOf(moved).typical())});
      }
      access.hasArguments = std::ranges::any_of(view.dims, [](const Dimension &dim) {
        return !dim.extent.isConstant() || !dim.stride.isConstant();
      });
    };
    std::ranges::for_each(nest.inputs, add);
    add(nest.output);
    for (AxisId axis : nest.axesOf(Role::Reduction))
      if (nest.inputs.size() > 1 && !nest[axis].extent.isConstant())
        openSums.push_back(axis);
  }

  double clocks(const RegisterTiling &tiling) const {
    auto [sums, terms, items, steps] = tiling.countsIn(nest);
    // Where a term may lie past the end of its axis, there must be room for a copy of the sums.
    // With more such terms in a row, ptxas may wait for each one's loads in turn.
    constexpr int64_t kMostOpenTerms = 4;
    int64_t openTerms = 1;
    for (AxisId axis : openSums)
      openTerms = std::max(openTerms, tiling.sizeOf(axis));
    if (openTerms > kMostOpenTerms || (openTerms > 1 ? 2 : 1) * sums > 64 || sums * terms > 1000)
      return HUGE_VAL;

    Work step{.issues = gpu.issuesPerStep + sums * terms}, finish{.issues = gpu.issuesPerItem};
    for (const Access &access : accesses)
      addAccesses(access.view == &nest.output ? finish : step, access, tiling);

    double registers = 24 + sums + std::min(step.elements, 40 + 0.4 * step.elements);
    if (step.accesses > 96 || registers > 200)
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

  /// From one work item to the next along `axis`, a view moves by tiles of `moved`.
  struct Move {
    AxisId axis, moved;
    int64_t stride;
  };

  /// What holds for a view under every tiling.
  struct Access {
    const View *view;
    VectorAccess widest;
    /// The fastest first.
    std::vector<Move> moves;
    bool hasArguments = false;
  };

  /// The pieces of memory, of `unit` bytes, that one access of a warp touches.
  double piecesPerWarp(const Access &access, const RegisterTiling &tiling, double accessBytes,
                       double unit) const {
    double lanes = 32, pieces = 1, pieceBytes = accessBytes;
    for (auto [axis, moved, stride] : access.moves) {
      double count =
          std::min<double>(lanes, ceilDiv(nest[axis].extent.typical(), tiling.sizeOf(axis)));
      double gap = stride * 1.0 * tiling.sizeOf(moved) * bytesOf(access.view->type);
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

  void addAccesses(Work &work, const Access &access, const RegisterTiling &tiling) const {
    const View &view = *access.view;
    VectorAccess vector = access.widest.within(tiling);
    double elements = tiling.elementsOf(view), conversions = bytesOf(view.type) < 4;
    double count = elements / vector.width;
    work.elements += elements;
    work.accesses += count;
    work.issues += gpu.issuesPerAccess * count + conversions * elements;
    if (access.hasArguments)
      work.issues += issuesForArguments(view, tiling, std::max(count, 1.0));
    // Loads come from the first-level cache in lines, but stores go through it in sectors.
    double bytes = vector.width * bytesOf(view.type);
    if (&view != &nest.output) {
      work.lines += count * piecesPerWarp(access, tiling, bytes, 128);
      return;
    }
    // A warp's bytes fill as many sectors as a lane has bytes.
    double sectors = piecesPerWarp(access, tiling, bytes, 32), scattered = sectors - bytes;
    work.lines +=
        count * (gpu.linesPerSector * (sectors + (gpu.scatteredSectorShare - 1) * scattered));
  }

  const Nest &nest;
  const Target &target;
  const decltype(Rates::gpuRegisterTile) &gpu;
  std::vector<Access> accesses;
  /// The axes of a product's reduction whose extents are arguments.
  std::vector<AxisId> openSums;
};

/// Gives the clocks of a tiling.
using RegisterModel = std::function<double(const RegisterTiling &)>;

} // namespace

static RegisterModel registerModelOf(const Nest &nest, const Target &target, const Rates &rates) {
  if (target.isGpu())
    return std::bind_front(&GpuRegisterModel::clocks, GpuRegisterModel(nest, target, rates));
  return std::bind_front(&CpuRegisterModel::clocks, CpuRegisterModel(nest, target, rates));
}

static bool canTile(const Axis &axis) {
  return axis.role != Role::Phase && axis.role != Role::Split && axis.role != Role::Repeat &&
         axis.extent != 1 && !isOpenBatch(axis.extent);
}

static RegisterTiling climb(const Nest &nest, const RegisterModel &model, RegisterTiling best) {
  best.clocks = model(best);
  for (bool improved = true; improved;) {
    improved = false;
    RegisterTiling start = best;
    for (AxisId axis : nest.allAxes()) {
      RegisterTiling trial = start;
      int64_t most =
          canTile(nest[axis]) ? ceilDiv(nest[axis].extent.typical(), start.unitOf(axis)) : 0;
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

RegisterTiling::RegisterTiling(const Nest &nest, RegisterTile registerTile, const Target &target)
    : RegisterTile(std::move(registerTile)), lanes(laneAxis ? target.lanes : 1) {
  sizes.resize(nest.axes.size(), 1);
  bool isLegal = !(laneAxis && target.isGpu());
  for (AxisId axis : nest.allAxes())
    isLegal &= spanOf(axis) == 1 || canTile(nest[axis]);
  clocks = isLegal ? registerModelOf(nest, target, ratesOf(target))(*this) : HUGE_VAL;
}

/// A patch pays only once its pixels and its taps have both grown, which no single move finds.
/// So some climbs start with a patch along the innermost window, and along the next too.
static void addPatchStarts(const Nest &nest, std::vector<RegisterTile> &starts,
                           RegisterTile start) {
  for (const View &input : nest.inputs)
    for (const Dimension &dim : std::views::reverse(input.dims)) {
      auto sums = [&](auto term) { return nest[term.first].role == Role::Reduction; };
      if (std::ranges::count_if(dim.index.terms, sums) != 1 || dim.index.terms.size() < 2)
        continue;
      for (auto [axis, coefficient] : dim.index.terms)
        if (canTile(nest[axis]) && axis != start.laneAxis)
          start.sizes[axis.index] = evenPiece(nest[axis].extent.typical(), 7);
      starts.push_back(start);
    }
}

std::vector<RegisterTiling> bestRegisterTilings(const Nest &nest, const Target &target) {
  constexpr size_t kMostTilings = 4;
  const RegisterTile unit{Extents(nest.axes.size(), 1)};
  std::vector<RegisterTile> starts{unit};
  for (AxisId axis : nest.allAxes()) {
    if (!canTile(nest[axis]))
      continue;
    if (!target.isGpu()) {
      RegisterTile start{unit.sizes, axis};
      starts.push_back(start);
      addPatchStarts(nest, starts, start);
    } else if (axis == contiguousAxis(nest, nest.inputs[0]) ||
               axis == contiguousAxis(nest, nest.output)) {
      for (int64_t width : {2, 4, 8}) {
        RegisterTile start = unit;
        start.sizes[axis.index] = std::min(nest[axis].extent.typical(), width);
        starts.push_back(start);
        addPatchStarts(nest, starts, start);
      }
    }
  }

  RegisterModel model = registerModelOf(nest, target, kStartingRates);
  std::vector<RegisterTiling> best;
  for (const RegisterTile &start : starts)
    if (RegisterTiling top = climb(nest, model, {nest, start, target});
        std::isfinite(top.clocks) && std::ranges::count(best, top) == 0)
      best.push_back(top);
  std::ranges::stable_sort(best, {}, &RegisterTiling::clocks);
  best.erase(best.begin() + std::min(best.size(), kMostTilings), best.end());
  RegisterModel fitted = registerModelOf(nest, target, ratesOf(target));
  for (RegisterTiling &tiling : best)
    tiling.clocks = fitted(tiling);
  return best;
}

} // namespace conv
