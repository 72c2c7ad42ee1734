#include "conv/Schedule/RegisterTiling.h"

namespace conv {

std::vector<AxisId> itemAxes(const Nest &nest, const Target &target) {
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
  bool inputLeads = nest.volumeOf(Role::Reduction) != 1;
  auto found = std::ranges::find(axes, nearest);
  if (found != axes.end() && found != axes.begin())
    std::rotate(axes.begin() + (inputLeads ? 0 : 1), found, found + 1);
  return axes;
}

/// In a transposition, a warp takes 64 bytes of the output from each of several input lines.
static void interleaveLines(std::vector<ItemDigit> &digits, int64_t itemBytes) {
  ItemDigit &first = digits[0];
  int64_t low = std::min(ceilDiv(64, itemBytes), first.count.typical());
  ItemDigit high{first.axis, ceilDiv(first.count, low), low};
  first.count = low;
  digits.insert(digits.begin() + 2, high);
}

ItemOrder::ItemOrder(const Nest &nest, const RegisterTiling &tiling, const Target &target)
    : steps(reductionWalk(nest)) {
  auto tilesAlong = [&](AxisId axis) { return ceilDiv(nest[axis].extent, tiling.spanOf(axis)); };
  for (AxisId axis : itemAxes(nest, target))
    digits.push_back({axis, tilesAlong(axis), 1});
  if (digits.size() > 1 && nest.volumeOf(Role::Reduction) == 1 &&
      contiguousAxis(nest, nest.inputs[0]) == digits[1].axis)
    interleaveLines(digits, tiling.spanOf(digits[0].axis) * bytesOf(nest.output.type));
  std::ranges::transform(steps.axes, steps.counts.begin(), tilesAlong);
}

} // namespace conv
