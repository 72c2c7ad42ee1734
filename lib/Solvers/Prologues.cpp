// A map in the loads of a convolution. Each launch that would read the map's result gets views of
// the map's operands with the same indices.
#include "conv/Problem/Error.h"
#include "conv/Schedule/HopperFusion.h"
#include "conv/Schedule/RegisterTiling.h"
#include "conv/Schedule/Simt.h"
#include "conv/Schedule/TailFit.h"
#include "conv/Solvers/Fusion.h"

#include <cmath>
#include <numeric>

namespace conv {

/// The dimensions of `tensor`, fastest first, that a simplified view has merged into `dim`.
static std::optional<Order> dimensionsIn(const Dimension &dim, const Tensor &tensor) {
  Order spanned;
  for (int64_t extent = 1; dim.stride != 0 && extent != dim.extent;) {
    size_t next = 0;
    while (next < tensor.rank() &&
           (tensor.extents[next] == 1 || tensor.strides[next] != dim.stride * extent))
      ++next;
    if (next == tensor.rank())
      return std::nullopt;
    spanned.push_back(next);
    extent *= tensor.extents[next];
  }
  return spanned;
}

namespace {

class PrologueAttacher {
public:
  PrologueAttacher(PlannedLaunch &planned, size_t input, const MapProblem &map)
      : planned(planned), nest(planned.nest), input(nest.inputs[input]), map(map),
        prologue(nest.prologue.emplace(input)) {
    for (const MapTensor &operand : map.operands)
      prologue.loads.push_back(
          {operand.address, operand.type, std::min(operand.alignment, kFullAlignment), {}});
  }

  Objection attach() {
    size_t stretched = 0;
    for (const Dimension &dim : input.dims) {
      std::optional<Order> spanned = dimensionsIn(dim, map.results.front());
      if (!spanned || input.address.offset != 0)
        return "the launch reads windows that overlap in memory";
      stretched += std::ranges::count_if(*spanned, [&](size_t it) { return isStretched(it); });
      if (!(spanned->size() == 1 && isStretched(spanned->front())
                ? addStretched(dim, spanned->front())
                : addPlain(dim, *spanned)))
        return "the launch walks several dimensions as one, and an operand does not";
    }
    if (stretched !=
        static_cast<size_t>(std::ranges::count_if(map.stretchings, &Stretching::changesAnything)))
      return "the launch reads one row of a padded dimension";
    input.address = prologue.loads.front().address;
    if (planned.registers)
      planned.registers->sizes.resize(nest.axes.size(), 1);
    return std::nullopt;
  }

private:
  bool isStretched(size_t dim) const { return map.stretchingOf(dim).changesAnything(); }
  static int64_t strideIn(const Tensor &operand, size_t dim) {
    return operand.extents[dim] == 1 ? 0 : operand.strides[dim];
  }

  /// Keeps each run of the input within `elements` along `dim`.
  void limitRuns(const Dimension &dim, int64_t elements) {
    if (dim.stride == 1)
      input.alignment = std::gcd(input.alignment, elements * bytesOf(input.type));
  }

  AxisId stretchOf(const Dimension &dim, Stretch stretch) {
    stretch.axis = nest.addDerived("source", 0, 1);
    nest.stretches.push_back(stretch);
    limitRuns(dim, 1);
    return stretch.axis;
  }

  bool addStretched(const Dimension &dim, size_t along) {
    Stretching it = map.stretchingOf(along);
    AxisId source =
        stretchOf(dim, {{}, dim.index - it.low, map.extents[along], it.repeat, it.edge, map.fill});
    for (size_t i = 0; i < map.operands.size(); ++i)
      prologue.loads[i].dims.push_back(
          {source, map.extents[along], strideIn(map.operands[i], along)});
    return true;
  }

  /// An operand steps along all of `spanned` as the input does, or along the slowest of them only,
  /// or is by group.
  bool addPlain(const Dimension &dim, const Order &spanned) {
    if (!spanned.empty())
      limitRuns(dim, dim.extent);
    for (size_t i = 0; i < map.operands.size(); ++i) {
      const Tensor &operand = map.operands[i];
      int64_t stride = spanned.empty() ? 0 : strideIn(operand, spanned.front()), span = 1;
      bool stepsAlike = true, isSlowOnly = true;
      for (size_t along : spanned) {
        stepsAlike &= strideIn(operand, along) == stride * span && !map.isGrouped(operand, along);
        isSlowOnly &= along == spanned.back() || strideIn(operand, along) == 0;
        span *= map.extents[along];
        if (isStretched(along))
          return false;
      }
      if (!stepsAlike && !isSlowOnly)
        return false;
      Dimension own{dim.index, dim.extent, stride};
      if (!stepsAlike) {
        int64_t extent = operand.extents[spanned.back()];
        own = {stretchOf(dim, {{}, dim.index, extent, span / extent, Edge::Replicate}), extent,
               strideIn(operand, spanned.back())};
      }
      prologue.loads[i].dims.push_back(own);
    }
    return true;
  }

  PlannedLaunch &planned;
  Nest &nest;
  View &input;
  const MapProblem &map;
  Prologue &prologue;
};

} // namespace

/// The elements of its input that a launch of register tiles loads, and so computes.
static std::optional<double> elementsOfItems(const PlannedLaunch &planned, size_t input,
                                             const Target &target) {
  const Nest &nest = planned.nest;
  RegisterTiling tiling = planned.registers ? RegisterTiling(nest, *planned.registers, target)
                                            : bestRegisterTilings(nest, target).front();
  // On the CPU, lanes follow an index that is linear in their axis.
  if (!target.isGpu() && !nest.stretches.empty() &&
      (!planned.registers || std::ranges::any_of(nest.stretches, [&](const Stretch &it) {
        return tiling.laneAxis && it.index.uses(*tiling.laneAxis);
      })))
    return std::nullopt;
  RegisterTiling::Counts counts = tiling.countsIn(nest);
  return counts.items * counts.steps * nest.volumeOf(Role::Repeat) * target.lanes *
         tiling.elementsOf(nest.inputs[input]);
}

static double stepsOf(const Tiling &tiling, const Nest &nest) {
  return tiling.stepsPerTask(nest) * tiling.tasks(nest) * nest.volumeOf(Role::Repeat);
}

/// TMA must be able to bring the first operand in the place of the result.
static bool isInPlace(const MapProblem &map) {
  return static_cast<const Tensor &>(map.operands.front()) ==
             static_cast<const Tensor &>(map.results.front()) &&
         std::ranges::none_of(map.stretchings, &Stretching::changesAnything);
}

/// Counts the `elements` for which the launch runs its prologue, unless its emitter cannot.
static Objection countElements(const PlannedLaunch &planned, const MapProblem &map,
                               const Target &target, double &elements) {
  const Nest &nest = planned.nest;
  size_t input = present(nest.prologue).input;
  if (planned.transform || (planned.tile && !target.isGpu()))
    return "the emitter of that launch has no prologue";
  if (!planned.tile) {
    std::optional<double> loaded = elementsOfItems(planned, input, target);
    elements = loaded.value_or(0);
    return require(loaded.has_value(), "the lanes of a vector would follow a stretched axis");
  }
  if (planned.tile->engine != Engine::Wgmma) {
    SimtSchedule schedule(nest, *planned.tile, target);
    elements = stepsOf(schedule, nest) * schedule.sideOf(input).size * schedule.reduction.size;
    return std::nullopt;
  }
  std::optional<HopperSchedule> schedule = HopperSchedule::of(nest, *planned.tile, target);
  if (!schedule || !isInPlace(map))
    return "TMA cannot load its first operand in the place of its result";
  const HopperOperand &operand = schedule->operands.at(input);
  elements = stepsOf(*schedule, nest) * operand.loadedLines() * operand.lineLength;
  std::string objection = objectionToRewriting(nest, *schedule);
  return require(objection.empty(), objection);
}

Objection attachPrologue(FusedPlan &plan, size_t made, const MapProblem &map,
                         const Target &target) {
  // Converting back, masking the padding, and for each operand its load and its conversion.
  constexpr double kPerElement = 2, kPerOperand = 1.5;
  if (plan.call)
    return "the solver runs a prebuilt kernel";
  for (PlannedLaunch &planned : plan.launches)
    for (size_t input = 0; input < planned.nest.inputs.size(); ++input) {
      if (planned.nest.inputs[input].address.buffer != kFirstInputBuffer + made)
        continue;
      if (planned.nest.prologue)
        return "the launch has a prologue on its other input";
      double before = timeWithUs(planned, 0, target), elements = 0;
      if (Objection objection = PrologueAttacher(planned, input, map).attach())
        return objection;
      if (Objection objection = countElements(planned, map, target, elements))
        return objection;
      double each = map.operations + kPerElement + kPerOperand * map.operands.size();
      plan.timeUs += timeWithUs(planned, elements * each, target) - before;
      if (!std::isfinite(plan.timeUs))
        return "the tile no longer fits the registers";
      plan.madeInputs[&planned - plan.launches.data()] = made;
    }
  return std::nullopt;
}

} // namespace conv
