#include "conv/Plan/LateTaps.h"

#include "conv/Plan/Walk.h"

#include <utility>

namespace conv {

void sumTapsLate(Formulation &formulation, std::span<const WindowAxes> windows) {
  Nest &nest = formulation.nest, sum = nest;
  for (Axis &axis : sum.axes)
    axis = {axis.name, Role::Batch, axis.isParallel() ? axis.extent : Size(1)};
  std::map<AxisId, Linear> placesRead;
  for (const WindowAxes &window : windows) {
    Dimension &dim = nest.inputs[0].dims[window.dim];
    placesRead[window.pixel] = std::exchange(dim.index, window.pixel);
    nest[window.pixel].extent = dim.extent;
    sum[window.tap] = nest[window.tap];
    nest[window.tap].role = Role::Column;
  }

  // A plane for each column. Axes keep their input's order, so that they merge where they do there.
  std::vector<AxisId> axes = nest.axesOf(Role::Batch);
  for (auto [role, input] : {std::pair{Role::Column, 1}, {Role::Row, 0}})
    std::ranges::copy(Walk::through(nest, nest.axesOf(role), nest.inputs[input]).axes,
                      std::back_inserter(axes));
  View products = packedView(nest, axes, nest.sumType());
  products.address = formulation.before.allocate(products.bytes());
  nest = simplified({nest.axes, nest.inputs, products});

  for (size_t dim = 0; dim < axes.size(); ++dim)
    if (placesRead.contains(axes[dim]))
      products.dims[dim].index = placesRead.at(axes[dim]);
  sum.inputs = {products};
  formulation.gather = simplified(std::move(sum));
}

} // namespace conv
