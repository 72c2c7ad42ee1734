#include "conv/Plan/Directions.h"

#include <numeric>

namespace conv {

View viewOf(const Tensor &tensor, Address address, const std::vector<Linear> &indices) {
  View view{address, tensor.type, std::min(tensor.alignment, kFullAlignment), {}};
  for (size_t dim = 0; dim < tensor.rank(); ++dim)
    view.dims.push_back({indices[dim], tensor.extentOf(dim), tensor.strideOf(dim)});
  return view;
}

PlacedProblem::PlacedProblem(const Problem &problem) : Problem(problem.normalized()) {
  size_t buffer = kFirstInputBuffer;
  for (Operand input : inputsOf(problem.direction))
    addressOf(input) = {buffer++};
  addressOf(resultOf(problem.direction)) = {kResultBuffer};
  if (problem.conv.transposed)
    std::swap(addressOf(Operand::X), addressOf(Operand::Y));
}

View PlacedProblem::view(Operand operand, const std::vector<Linear> &indices) const {
  return viewOf((*this)[operand], addresses.at(static_cast<size_t>(operand)), indices);
}

void PlacedProblem::writeResult(Nest &nest, const std::vector<Linear> &indices) const {
  nest.output = view(resultOf(direction), indices);
  nest.finishes = finishes;
  if (!finishes)
    return;
  nest.slowOperations = epilogue.slowOperations;
  size_t buffer = kFirstEpilogueBuffer;
  for (const Tensor &operand : epilogueOperands) {
    View &view = nest.epilogueOperands.emplace_back(viewOf(operand, {buffer++}, indices));
    // The output has the same bounds, and checks them.
    std::erase_if(view.dims, [](const Dimension &dim) { return dim.stride == 0; });
  }
}

namespace {

/// Gathers the axes of a convolution, and the index of each tensor along each dimension.
struct NestBuilder {
  const PlacedProblem &problem;
  Nest nest;
  std::vector<Linear> x, w, y;

  /// The roles are those of the batch, the filters and the input channels.
  NestBuilder(const PlacedProblem &problem, Role batch, Role filters, Role channels)
      : problem(problem) {
    int64_t groups = problem.conv.groups;
    int64_t filtersPerGroup = problem.w.extents[0] / groups, perGroup = problem.w.extents[1];
    AxisId g = nest.addAxis("g", Role::Batch, groups);
    AxisId n = nest.addAxis("n", batch, problem.x.extentOf(0));
    AxisId k = nest.addAxis("k", filters, filtersPerGroup);
    AxisId c = nest.addAxis("c", channels, perGroup);
    x = {n, g * perGroup + c};
    w = {g * filtersPerGroup + k, c};
    y = {n, g * filtersPerGroup + k};
  }

  std::string name(const char *stem, size_t dim) const {
    return stem + dimensionLetters(problem.x.rank(), false).substr(dim, 1);
  }

  void addWindows(Role outputs, Role taps) {
    for (size_t dim = 2; dim < problem.x.rank(); ++dim) {
      const Window &window = problem.conv.windows[dim - 2];
      AxisId o = nest.addAxis(name("o", dim), outputs, problem.y.extentOf(dim));
      AxisId r = nest.addAxis(name("r", dim), taps, problem.w.extents[dim]);
      x.push_back(o * window.stride + r * window.dilation - window.padLow);
      w.emplace_back(r);
      y.emplace_back(o);
    }
  }

  /// Solves i = o * u + r * d - pad for the taps that reach each input i.
  ///
  /// With g = gcd(u, d), the taps r = phase + (u/g) * t all reach inputs that are equal to
  /// `first` = phase * d - pad modulo u. So i = u * j + first gets tap t from o = j - (d/g) * t.
  /// The g - 1 residues between those get no tap: `gap` walks them, with r pushed out of bounds.
  void addInvertedWindow(size_t dim, Phases phases) {
    const Window &window = problem.conv.windows[dim - 2];
    Size inputs = problem.x.extentOf(dim);
    int64_t taps = problem.w.extents[dim];
    // A lone output takes no stride, so a stride that makes no idle phases will do.
    int64_t u = problem.y.extentOf(dim) == 1 ? leastOf(window.stride, inputs) : Size(window.stride);
    int64_t d = taps == 1 ? 1 : window.dilation, g = std::gcd(u, d);

    Role role = phases == Phases::Apart ? Role::Phase : Role::Column;
    AxisId phase = nest.addAxis(name("phase_", dim), role, u / g);
    AxisId gap = nest.addAxis(name("gap_", dim), role, g);
    AxisId t = nest.addAxis(name("t", dim), Role::Reduction, ceilDiv(taps, u / g));
    int64_t absent = ceilDiv(window.padLow, u) * u - window.padLow;
    if (phases != Phases::Aligned || d != 1 || ceilDiv(taps + absent, u) > ceilDiv(taps, u))
      absent = 0;
    Linear first = phase * d + gap - window.padLow - absent, firstTap = phase + gap * taps - absent;

    // j counts from the shift that brings the phase's first input into [0, u).
    Interval firsts = nest.rangeOf(first);
    Linear shift = floorDiv(firsts.high, u);
    Size count = floorDiv(inputs - 1 - firsts.low, u) + shift.constant + 1;
    if (phases == Phases::Apart) {
      shift = nest.addDerived(name("shift_", dim), first, u);
      count = ceilDiv(inputs, u);
      AxisId limit = nest.addDerived(name("taps_", dim), taps + u / g - 1 - firstTap, u / g);
      nest[t].limit = limit;
    }
    Linear j = nest.addAxis(name("j", dim), Role::Row, count) - shift;
    x.push_back(j * u + first);
    w.push_back(firstTap + t * (u / g));
    y.push_back(j - t * (d / g));
  }
};

} // namespace

static Nest forwardNest(const PlacedProblem &problem) {
  NestBuilder at(problem, Role::Row, Role::Column, Role::Reduction);
  at.addWindows(Role::Row, Role::Reduction);
  at.nest.inputs = {problem.view(Operand::X, at.x), problem.view(Operand::W, at.w)};
  problem.writeResult(at.nest, at.y);
  return at.nest;
}

static Nest dataGradientNest(const PlacedProblem &problem, Phases phases, size_t aligned = 0) {
  NestBuilder at(problem, Role::Row, Role::Reduction, Role::Column);
  for (size_t dim = 2; dim < problem.x.rank(); ++dim)
    at.addInvertedWindow(dim, dim + aligned < problem.x.rank() ? phases : Phases::Aligned);
  at.nest.inputs = {problem.view(Operand::Y, at.y), problem.view(Operand::W, at.w)};
  problem.writeResult(at.nest, at.x);
  return at.nest;
}

static Nest weightGradientNest(const PlacedProblem &problem) {
  NestBuilder at(problem, Role::Reduction, Role::Row, Role::Column);
  at.addWindows(Role::Reduction, Role::Column);
  at.nest.inputs = {problem.view(Operand::Y, at.y), problem.view(Operand::X, at.x)};
  problem.writeResult(at.nest, at.w);
  return at.nest;
}

static Nest biasGradientNest(const PlacedProblem &problem) {
  Nest nest;
  std::vector<Linear> y;
  y.reserve(problem.y.rank());
  std::string letters = dimensionLetters(problem.y.rank(), false);
  for (size_t dim = 0; dim < problem.y.rank(); ++dim)
    y.emplace_back(nest.addAxis(letters.substr(dim, 1), dim == 1 ? Role::Batch : Role::Reduction,
                                problem.y.extentOf(dim)));
  nest.inputs = {problem.view(Operand::Y, y)};
  problem.writeResult(nest, {y[1]});
  return nest;
}

Nest writtenNestOf(const PlacedProblem &problem, Phases phases) {
  switch (problem.direction) {
  case Direction::Forward:
    return forwardNest(problem);
  case Direction::BackwardData:
    return dataGradientNest(problem, phases);
  case Direction::BackwardWeights:
    return weightGradientNest(problem);
  case Direction::BackwardBias:
    break;
  }
  return biasGradientNest(problem);
}

Nest wovenNestOf(const PlacedProblem &problem, size_t count) {
  return simplified(dataGradientNest(problem, Phases::Apart, count));
}

static std::vector<Dimension> overrunTapsOf(const Nest &dataGradient) {
  std::vector<Dimension> dims = dataGradient.inputs[1].dims;
  std::erase_if(dims, [&](const Dimension &dim) {
    return dataGradient.rangeOf(dim.index).isWithin(dim.extent);
  });
  return dims;
}

bool hasAbsentTaps(const Nest &dataGradient) { return !overrunTapsOf(dataGradient).empty(); }

void maskAbsentTaps(Nest &dataGradient) {
  View &dy = dataGradient.inputs[0];
  for (const Dimension &taps : overrunTapsOf(dataGradient))
    dy.dims.push_back({taps.index, taps.extent, 0});
  for (AxisId column : dataGradient.axesOf(Role::Column))
    if (dy.uses(column))
      dataGradient[column].role = Role::Batch;
}

Plan planEmptyBatch(const Problem &problem) {
  if (problem.result().elements() == 0)
    return {};
  Nest nest;
  std::vector<Linear> indices;
  for (int64_t extent : problem.result().extents)
    indices.emplace_back(nest.addAxis("i" + std::to_string(indices.size()), Role::Batch, extent));
  // A view with no elements is never read, and gives zero.
  nest.inputs = {View{{kFirstInputBuffer}, problem.inputType(), kFullAlignment, {{0, 0, 0}}}};
  PlacedProblem(problem).writeResult(nest, indices);
  return {{PlannedLaunch{simplified(nest), std::nullopt}}};
}

} // namespace conv
