#include "conv/Plan/Nest.h"

#include <ranges>

namespace conv {

/// Puts `value` in the place of `gone` everywhere, and renumbers the axes after it.
static void eliminate(Nest &nest, AxisId gone, int64_t value) {
  auto renumbered = [&](AxisId id) { return id > gone ? AxisId{id.index - 1} : id; };
  auto rewrite = [&](Linear &index) {
    Linear result = index.constant + index.coefficient(gone) * value;
    for (auto [id, coefficient] : index.terms)
      if (id != gone)
        result.terms[renumbered(id)] = coefficient;
    index = std::move(result);
  };
  nest.forEachView([&](View &view) {
    for (Dimension &dim : view.dims)
      rewrite(dim.index);
  });
  for (Axis &axis : nest.axes) {
    rewrite(axis.numerator);
    if (axis.limit)
      axis.limit = *axis.limit == gone ? std::nullopt : std::optional(renumbered(*axis.limit));
  }
  nest.axes.erase(nest.axes.begin() + static_cast<ptrdiff_t>(gone.index));
}

/// Whether the reduction has one length in some phases and another in others.
static bool limitsAnAxis(const Nest &nest, AxisId derived) {
  return std::ranges::any_of(nest.axes, [&](const Axis &axis) {
    return axis.limit == derived && nest.rangeOf(derived).low < axis.extent;
  });
}

static void dropConstantAxes(Nest &nest) {
  std::vector<AxisId> ids = nest.allAxes();
  for (AxisId id : std::views::reverse(ids)) {
    SizeRange range = nest.rangeOf(id);
    bool isUsed = limitsAnAxis(nest, id);
    nest.forEachView([&](View &view) { isUsed |= view.uses(id); });
    // A lone tap stays if it is missing in some phases: those then skip the reduction.
    std::optional<AxisId> limit = nest[id].limit;
    bool isSkippable = limit && nest.rangeOf(*limit).low < 1;
    if ((range.low == range.high && !isSkippable) || (nest[id].role == Role::Derived && !isUsed))
      eliminate(nest, id, range.low);
  }
}

static void dropIdleDimensions(Nest &nest) {
  nest.forEachView([&](View &view) {
    std::erase_if(view.dims, [&](const Dimension &dim) {
      return (dim.stride == 0 || dim.index == 0) && nest.rangeOf(dim.index).isWithin(dim.extent);
    });
  });
}

/// The dimension that is exactly `axis`, if the view uses the axis nowhere else.
static Dimension *ownDimension(const Nest &nest, View &view, AxisId axis) {
  auto usesAxis = [&](const Dimension &dim) { return dim.index.uses(axis); };
  if (std::ranges::count_if(view.dims, usesAxis) != 1)
    return nullptr;
  Dimension &dim = *std::ranges::find_if(view.dims, usesAxis);
  return dim.index == axis && dim.extent == nest[axis].extent ? &dim : nullptr;
}

static bool tryMerge(Nest &nest, AxisId outer, AxisId inner) {
  Role role = nest[inner].role;
  if (outer == inner || nest[outer].role != role || role == Role::Phase || role > Role::Reduction ||
      nest[outer].limit || nest[inner].limit)
    return false;
  bool stepTogether = true;
  nest.forEachView([&](View &view) {
    Dimension *slow = ownDimension(nest, view, outer), *fast = ownDimension(nest, view, inner);
    if (view.uses(outer) || view.uses(inner))
      stepTogether &= slow && fast && slow->stride == fast->stride * fast->extent;
  });
  if (!stepTogether)
    return false;

  Size extent = nest[outer].extent * nest[inner].extent;
  nest.forEachView([&](View &view) {
    if (Dimension *fast = ownDimension(nest, view, inner))
      fast->extent = extent;
  });
  nest[inner].extent = extent;
  nest[inner].name = nest[outer].name + "_" + nest[inner].name;
  eliminate(nest, outer, 0);
  return true;
}

static bool mergeOnePair(Nest &nest) {
  for (AxisId inner : nest.allAxes())
    for (AxisId outer : nest.allAxes())
      if (tryMerge(nest, outer, inner))
        return true;
  return false;
}

Nest simplified(Nest nest) {
  dropConstantAxes(nest);
  do
    dropIdleDimensions(nest);
  while (mergeOnePair(nest));
  if (nest.inputs.size() == 2)
    for (Role role : {Role::Row, Role::Column, Role::Reduction})
      if (nest.axesOf(role).empty())
        nest.addAxis("one", role, 1);
  return nest;
}

} // namespace conv
