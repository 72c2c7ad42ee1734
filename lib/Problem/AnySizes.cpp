#include "conv/Problem/AnySizes.h"

namespace conv {

Shapes parseShapes(std::string_view name) {
  if (name != "exact" && name != "any")
    refuse("shapes is '", name, "', but must be 'exact' or 'any'");
  return name == "any" ? Shapes::Any : Shapes::Exact;
}

Extents callSizesOf(const Problem &problem) {
  Extents sizes = (problem.direction == Direction::BackwardBias ? problem.y : problem.x).extents;
  sizes.erase(sizes.begin() + 1);
  return sizes;
}

/// By how much the filter's span along a dimension exceeds the explicit padding.
static int64_t excessOf(const Problem &problem, size_t dim) {
  const Window &window = problem.conv.windows[dim - 2];
  bool isPadded = problem.conv.paddingMode == PaddingMode::Explicit;
  return window.span(problem.w.extents[dim]) - (isPadded ? window.padLow + window.padHigh : 0);
}

std::vector<Interval> callRangesOf(const Problem &problem) {
  std::vector<Interval> ranges(problem.y.rank() - 1, {1, kMaxExtent});
  if (problem.direction == Direction::BackwardBias || problem.conv.paddingMode == PaddingMode::Same)
    return ranges;
  const Convolution &conv = problem.conv;
  for (size_t axis = 0; axis < conv.windows.size(); ++axis) {
    const Window &window = conv.windows[axis];
    int64_t excess = excessOf(problem, axis + 2);
    int64_t least =
        conv.transposed ? ceilDiv(1 - excess - window.outputPad, window.stride) + 1 : excess;
    ranges[axis + 1].low = std::max<int64_t>(least, 1);
  }
  return ranges;
}

Sizes imageExtentsOf(const Problem &problem, Operand image, const Sizes &sizes) {
  Sizes extents = sizes;
  extents.insert(extents.begin() + 1, problem[image].extents[1]);
  if (image == Operand::X || problem.direction == Direction::BackwardBias)
    return extents;
  const Convolution &conv = problem.conv;
  for (size_t dim = 2; dim < extents.size(); ++dim) {
    const Window &window = conv.windows[dim - 2];
    int64_t excess = excessOf(problem, dim);
    if (problem.conv.paddingMode == PaddingMode::Same)
      extents[dim] = ceilDiv(extents[dim], window.stride);
    else if (conv.transposed)
      extents[dim] = (extents[dim] - 1) * window.stride + excess + window.outputPad;
    else
      extents[dim] = (extents[dim] - excess) / window.stride + 1;
  }
  return extents;
}

int64_t paddingPeriodOf(const Problem &problem, size_t size) {
  if (size == 0 || problem.direction == Direction::BackwardBias ||
      problem.conv.paddingMode != PaddingMode::Same)
    return 1;
  // Only the low pad reaches a kernel, and a window of two or less has none.
  const Window &window = problem.conv.windows[size - 1];
  return window.span(problem.w.extents[size + 1]) > 2 ? window.stride : 1;
}

/// Unit extents let a tensor be packed in several orders. The usual two then go first.
static std::optional<Order> packedOrderOf(const Tensor &tensor) {
  std::array orders{channelsFirst(tensor.rank()), channelsLast(tensor.rank()), tensor.order()};
  for (const Order &order : orders)
    if (Tensor::packed(tensor.type, tensor.extents, order, tensor.channelBlock).strides ==
        tensor.strides)
      return order;
  for (const Order &order : orders)
    if (tensor.isPacked(order))
      return order;
  return std::nullopt;
}

std::optional<Call> withoutUnitSizes(Call call) {
  const Problem given = call.problem;
  Extents sizes;
  for (Interval range : callRangesOf(given)) {
    bool isWindow = !sizes.empty() && sizes.size() <= given.conv.windows.size();
    sizes.push_back(range.low + (isWindow ? given.conv.windows[sizes.size() - 1].stride : 1));
  }
  for (Operand image : {Operand::X, Operand::Y}) {
    if (image == Operand::X && given.direction == Direction::BackwardBias)
      continue;
    const Tensor &old = given[image];
    std::optional<Order> order = packedOrderOf(old);
    if (!order)
      return std::nullopt;
    Tensor &tensor = call.problem[image];
    tensor = Tensor::packedOver(old.type, imageExtentsOf(given, image, sizesOf(sizes)), *order,
                                old.channelBlock);
    tensor.alignment = old.alignment;
  }
  return call;
}

} // namespace conv
