#include "conv/Plan/Regrouping.h"

#include "conv/Plan/Walk.h"

namespace conv {

static Role sideRoleOf(size_t input) { return input == 0 ? Role::Row : Role::Column; }

static void substitute(Nest &nest, AxisId axis, const Linear &value) {
  nest.forEachView([&](View &view) {
    for (Dimension &dim : view.dims)
      dim.index = dim.index.substituted(axis, value);
  });
}

/// Whether `view` uses `axis` once, as the whole index of a dimension that ends where it does.
static bool isBoundedBy(const Nest &nest, const View &view, AxisId axis) {
  auto uses = [&](const Dimension &dim) { return dim.index.uses(axis); };
  auto found = std::ranges::find_if(view.dims, uses);
  return std::ranges::count_if(view.dims, uses) == 1 && found->index == axis &&
         found->extent == nest[axis].extent;
}

std::vector<WindowAxes> windowsOf(const Nest &nest) {
  std::vector<WindowAxes> windows;
  for (size_t input : {0, 1})
    for (size_t dim = 0; dim < nest.inputs[input].dims.size(); ++dim) {
      const Linear &index = nest.inputs[input].dims[dim].index;
      if (index.terms.size() != 2)
        continue;
      // The other input has the one that is summed over: the filter a tap, and dy a pixel.
      AxisId summed = index.terms.begin()->first, kept = index.terms.rbegin()->first;
      if (nest[kept].role == Role::Reduction)
        std::swap(summed, kept);
      bool sumsTaps = input == 0;
      WindowAxes window{input, dim, sumsTaps ? kept : summed, sumsTaps ? summed : kept};
      if (nest[summed].role == Role::Reduction && nest[kept].role == sideRoleOf(input) &&
          !nest[summed].limit && index.coefficient(window.pixel) == 1 &&
          isBoundedBy(nest, nest.inputs[1 - input], summed))
        windows.push_back(window);
    }
  std::ranges::stable_sort(windows, std::greater{}, [&](const WindowAxes &it) {
    return std::abs(nest.inputs[it.input].dims[it.dim].stride.typical());
  });
  return windows;
}

std::optional<AxisId> channelAxisOf(const Nest &nest, Role role) {
  std::vector<AxisId> axes = nest.axesOf(role);
  for (const Dimension &dim : nest.inputs[role == Role::Column ? 1 : 0].dims)
    if (std::ranges::count_if(dim.index.terms,
                              [&](auto term) { return nest[term.first].role != Role::Batch; }) > 1)
      std::erase_if(axes, [&](AxisId axis) { return dim.index.uses(axis); });
  if (axes.empty())
    return std::nullopt;
  return std::ranges::max(axes, {}, [&](AxisId axis) { return nest[axis].extent.typical(); });
}

void splitAxis(Nest &nest, AxisId axis, int64_t size) {
  AxisId within = nest.addAxis(nest[axis].name + "_within", nest[axis].role, size);
  nest[axis].extent = ceilDiv(nest[axis].extent, size);
  substitute(nest, axis, axis * size + within);
}

void moveTaps(Nest &nest, const WindowAxes &window) {
  Dimension dim = nest.inputs[window.input].dims[window.dim];
  substitute(nest, window.pixel, window.pixel * 2 - dim.index);
  nest[window.pixel].extent = dim.extent;
  nest[window.tap].role = sideRoleOf(1 - window.input);
}

bool canBand(const Nest &nest, const WindowAxes &window) {
  const Dimension &dim = nest.inputs[window.input].dims[window.dim];
  return nest[window.tap].role == Role::Reduction &&
         std::abs(dim.index.coefficient(window.tap)) == 1 && nest.axesOf(Role::Phase).empty();
}

void materializeFilter(Formulation &formulation) {
  Nest &nest = formulation.nest;
  constexpr int64_t kFewestInLine = 8;
  View &filter = nest.inputs[1];
  Walk deep = Walk::through(nest, nest.axesOf(Role::Reduction), nest.inputs[0]);
  // An image with its channels first is transposed as it is loaded, and its channels are the lines.
  if (std::optional<AxisId> channel = channelAxisOf(nest, Role::Reduction);
      channel && nest[*channel].extent.typical() >= kFewestInLine) {
    std::erase(deep.axes, *channel);
    deep.axes.push_back(*channel);
  }

  View packed{.type = filter.type, .dims = {{deep.inner(), nest[deep.inner()].extent, 1}}};
  Size stride = roundUp(nest[deep.inner()].extent, kFullAlignment / bytesOf(filter.type));
  auto append = [&](const std::vector<AxisId> &axes) {
    Dimension dim{0, 1, stride};
    for (AxisId axis : axes) {
      dim.index = dim.index * nest[axis].extent + axis;
      dim.extent *= nest[axis].extent;
    }
    stride *= dim.extent;
    if (dim.extent != 1)
      packed.dims.insert(packed.dims.begin(), dim);
  };
  // TMA has only five dimensions.
  deep.axes.pop_back();
  append(deep.axes);
  append(Walk::through(nest, nest.axesOf(Role::Column), nest.output).axes);
  append(nest.axesOf(Role::Phase));
  append(nest.axesOf(Role::Batch));
  packed.address = formulation.before.allocate(stride * bytesOf(filter.type));

  Nest copy{nest.axes, {filter}, packed};
  for (AxisId axis : copy.allAxes())
    copy[axis] = {nest[axis].name, Role::Batch, packed.uses(axis) ? nest[axis].extent : Size(1)};
  formulation.before.launches.push_back({simplified(std::move(copy))});
  filter = packed;
}

/// Cuts the pixels into bands, and makes the tap a place in the image, counted from the first that
/// a band's pixels read. Returns the place in a band, and the old tap in terms of the two.
static std::pair<AxisId, Linear> cutIntoBands(Nest &nest, const WindowAxes &window, int64_t count) {
  Dimension dim = nest.inputs[window.input].dims[window.dim];
  int64_t sign = dim.index.coefficient(window.tap), taps = nest[window.tap].extent;
  int64_t first = dim.index.constant + (sign < 0 ? 1 - taps : 0), reach = taps + count - 1;
  // A lone band need not walk the padding.
  if (isKnownAtMost(nest[window.pixel].extent, count)) {
    int64_t end = std::min(first + reach, dim.extent.bounds().high);
    first = std::max<int64_t>(first, 0);
    reach = std::max<int64_t>(end - first, 1);
  }
  // In rows that are padded to whole lines, bands of whole lines load without a check for each.
  if (int64_t line = kFullAlignment / bytesOf(nest.inputs[window.input].type);
      !dim.extent.isConstant() && dim.stride == 1 && count % line == 0) {
    int64_t start = floorDiv(first, line) * line;
    reach = roundUp(reach + first - start, line);
    first = start;
  }
  AxisId within =
      nest.addAxis(nest[window.pixel].name + "_within", sideRoleOf(1 - window.input), count);
  nest[window.pixel].extent = ceilDiv(nest[window.pixel].extent, count);
  nest[window.tap].extent = reach;
  substitute(nest, window.pixel, window.pixel * count + within);
  Linear tap = (Linear(window.tap) - within + (first - dim.index.constant)) * sign;
  substitute(nest, window.tap, tap);
  return {within, tap};
}

void band(Formulation &formulation, std::initializer_list<Band> bands) {
  for (const auto &[window, count] : bands)
    cutIntoBands(formulation.nest, window, count);
  formulation.nest = simplified(std::move(formulation.nest));
  materializeFilter(formulation);
}

void sumDiagonals(Formulation &formulation, const WindowAxes &window, int64_t count) {
  Nest &nest = formulation.nest, sum = nest;
  auto [within, tap] = cutIntoBands(nest, window, count);
  // Whole lines let a patch slide along the other taps.
  nest[window.tap].extent = roundUp(nest[window.tap].extent, count);
  std::vector<AxisId> axes = nest.allAxes();
  std::erase_if(
      axes, [&](AxisId it) { return !nest[it].isParallel() || it == window.tap || it == within; });
  axes.insert(axes.end(), {within, window.tap});
  View products = packedView(nest, axes, nest.sumType());
  products.address = formulation.before.allocate(products.bytes());
  nest = simplified({nest.axes, nest.inputs, products});

  for (Axis &axis : sum.axes)
    axis = {axis.name, Role::Batch, axis.isParallel() ? axis.extent : Size(1)};
  sum.addAxis("within", Role::Reduction, count);
  products.dims.back().index = window.tap * 2 - tap;
  sum.inputs = {products};
  formulation.gather = simplified(std::move(sum));
}

} // namespace conv
