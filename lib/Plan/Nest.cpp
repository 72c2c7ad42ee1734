#include "conv/Plan/Nest.h"

namespace conv {

Linear operator+(Linear a, const Linear &b) {
  a.constant = saturatingAdd(a.constant, b.constant);
  for (auto [axis, coefficient] : b.terms)
    a.terms[axis] = saturatingAdd(a.terms[axis], coefficient);
  std::erase_if(a.terms, [](const auto &term) { return term.second == 0; });
  return a;
}

Linear operator*(Linear a, int64_t factor) {
  if (factor == 0)
    return 0;
  a.constant = saturatingMultiply(a.constant, factor);
  for (auto &[axis, coefficient] : a.terms)
    coefficient = saturatingMultiply(coefficient, factor);
  return a;
}

Linear operator-(Linear a, const Linear &b) { return std::move(a) + b * -1; }

Linear Linear::substituted(AxisId axis, const Linear &value) const {
  Linear rest = *this;
  rest.terms.erase(axis);
  return std::move(rest) + value * coefficient(axis);
}

Size View::startOffset() const {
  Size sum;
  for (const Dimension &dim : dims)
    sum += dim.index.constant * dim.stride;
  return sum;
}

Size View::strideOf(AxisId axis) const {
  Size sum;
  for (const Dimension &dim : dims)
    if (int64_t step = dim.index.coefficient(axis))
      sum += step * dim.stride;
  return sum;
}

bool View::uses(AxisId axis) const {
  return std::ranges::any_of(dims, [&](const Dimension &dim) { return dim.index.uses(axis); });
}

Size View::bytes() const {
  Size elements = 1;
  for (const Dimension &dim : dims)
    elements += (dim.extent - 1) * dim.stride;
  return elements * bytesOf(type);
}

AxisId Nest::addAxis(std::string name, Role role, Size extent) {
  axes.push_back({.name = std::move(name), .role = role, .extent = extent});
  return AxisId{axes.size() - 1};
}

AxisId Nest::addDerived(std::string name, Linear numerator, int64_t divisor) {
  AxisId id = addAxis(std::move(name), Role::Derived, 1);
  axes.back().numerator = std::move(numerator);
  axes.back().divisor = divisor;
  return id;
}

std::vector<AxisId> Nest::allAxes() const {
  std::vector<AxisId> ids(axes.size());
  for (size_t i = 0; i < ids.size(); ++i)
    ids[i] = AxisId{i};
  return ids;
}

std::vector<AxisId> Nest::axesOf(Role role) const {
  std::vector<AxisId> ids = allAxes();
  std::erase_if(ids, [&](AxisId id) { return (*this)[id].role != role; });
  return ids;
}

Size Nest::volumeOf(Role role) const {
  Size volume = 1;
  for (const Axis &axis : axes)
    if (axis.role == role)
      volume *= axis.extent;
  return volume;
}

Size Nest::parallelVolume() const {
  return productOf({volumeOf(Role::Batch), volumeOf(Role::Phase), volumeOf(Role::Split),
                    volumeOf(Role::Row), volumeOf(Role::Column)});
}

SizeRange Nest::rangeOf(const Linear &index) const {
  SizeRange sum{index.constant, index.constant};
  for (auto [id, coefficient] : index.terms) {
    const Axis &axis = (*this)[id];
    SizeRange values{0, axis.extent - 1};
    if (axis.role == Role::Derived) {
      Interval numerator = rangeOf(axis.numerator);
      values = {floorDiv(numerator.low, axis.divisor), floorDiv(numerator.high, axis.divisor)};
    }
    sum = sum + values * coefficient;
  }
  return sum;
}

void Nest::forEachView(const std::function<void(View &)> &visit) {
  std::ranges::for_each(inputs, visit);
  visit(output);
  std::ranges::for_each(epilogueOperands, visit);
  if (prologue)
    std::ranges::for_each(prologue->loads, visit);
  if (tail) {
    std::ranges::for_each(tail->loads, visit);
    std::ranges::for_each(tail->stores, visit);
  }
}

std::vector<const View *> Nest::writtenViews() const {
  std::vector<const View *> views{&output};
  if (tail)
    for (const View &view : tail->stores)
      views.push_back(&view);
  return views;
}

View packedView(const Nest &nest, const std::vector<AxisId> &axes, ElementType type) {
  View view{.type = type, .dims = std::vector<Dimension>(axes.size())};
  Size stride = 1;
  for (size_t dim = axes.size(); dim-- > 0;) {
    view.dims[dim] = {axes[dim], nest[axes[dim]].extent, stride};
    stride *= nest[axes[dim]].extent;
  }
  return view;
}

View atTypicalSize(View view) {
  view.address.offset = view.address.offset.typical();
  for (Dimension &dim : view.dims) {
    dim.extent = dim.extent.typical();
    dim.stride = dim.stride.typical();
  }
  return view;
}

Nest atTypicalSize(Nest nest) {
  for (Axis &axis : nest.axes)
    axis.extent = axis.extent.typical();
  nest.forEachView([](View &view) { view = atTypicalSize(std::move(view)); });
  return nest;
}

Nest swapped(Nest nest) {
  std::swap(nest.inputs.front(), nest.inputs.back());
  for (Axis &axis : nest.axes)
    if (axis.role == Role::Row || axis.role == Role::Column)
      axis.role = axis.role == Role::Row ? Role::Column : Role::Row;
  return nest;
}

} // namespace conv
