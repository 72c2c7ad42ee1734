#include "conv/Plan/LongSpectra.h"

#include "conv/Plan/Walk.h"

#include <bit>

namespace conv {

int64_t longLengthOf(const Nest &nest) {
  std::vector<AxisId> points = nest.axesOf(Role::Point);
  if (points.size() != 2 || nest.axesOf(Role::Position).size() != 1)
    return 0;
  int64_t count = nest[points.front()].extent, length = count / kFirstPoints * kFirstRadix;
  bool exists = length >= kShortestLongFourier && length <= kLongestLongFourier &&
                std::has_single_bit<uint64_t>(length) && longPointsOf(length) == count;
  return exists ? length : 0;
}

Extents radicesOf(int64_t length) {
  constexpr int64_t kMostBits = 5, kLeastLastBits = 4;
  int64_t bits = std::countr_zero<uint64_t>(length / kFirstRadix);
  Extents radices;
  for (int64_t passes = ceilDiv(bits, kMostBits); passes > 0; --passes) {
    int64_t taken = std::max(ceilDiv(bits, passes), radices.empty() ? kLeastLastBits : 1);
    radices.push_back(int64_t{1} << taken);
    bits -= taken;
  }
  radices.push_back(kFirstRadix);
  std::ranges::reverse(radices);
  return radices;
}

Cut longCut(const Correlation::Along &along, int64_t length) {
  Size pixels = along.pixels, taps = along.taps;
  auto cutOf = [&](int64_t wanted) {
    int64_t part = std::clamp<int64_t>(wanted, 2, length - 1);
    part = taps.isConstant() ? evenPiece(taps, part) : part;
    int64_t most = length - part + 1;
    return Cut{pixels.isConstant() ? evenPiece(pixels, most) : most, part, length};
  };
  // Either the taps or the pixels are whole, or in halves, or the two share the length evenly.
  std::array cuts{cutOf(taps.typical()), cutOf(length + 1 - pixels.typical()),
                  cutOf(ceilDiv(taps.typical(), 2)), cutOf(length / 2)};
  return std::ranges::min(cuts, {}, [&](const Cut &cut) { return along.pointsInAll(cut); });
}

namespace {

/// The nest over tiles and parts, with axes for the points and their components.
struct LongRewrite {
  Nest tiled;
  Cut cut;
  Formulation result;

  AxisId position = tiled.axesOf(Role::Position).front();
  AxisId point = tiled.addAxis("point", Role::Point, longPointsOf(cut.points));
  AxisId component = tiled.addAxis("component", Role::Point, 2);

  /// Room for a spectrum at each point of the axes of `roles`.
  View allocate(std::initializer_list<Role> roles, int64_t components) {
    std::vector<AxisId> axes;
    for (Role role : roles)
      std::ranges::copy(tiled.axesOf(role), std::back_inserter(axes));
    axes.insert(axes.end(), {component, point});
    tiled[component].extent = components;
    View view = packedView(tiled, axes, ElementType::F32);
    view.address = result.before.allocate(view.bytes());
    return view;
  }

  static Dimension &componentsOf(View &spectrum) { return spectrum.dims[spectrum.dims.size() - 2]; }

  PlannedLaunch transformOf(Factor factor, const View &tensor, View spectrum) const {
    Nest nest = tiled;
    nest[position].extent =
        std::array{cut.pixels + cut.taps - 1, cut.taps, cut.pixels}.at(static_cast<size_t>(factor));
    nest[component].extent = componentsOf(spectrum).extent;
    for (AxisId axis : nest.allAxes())
      if (nest[axis].role <= Role::Reduction)
        nest[axis] = {nest[axis].name, Role::Batch,
                      spectrum.uses(axis) ? nest[axis].extent : Size(1)};
      else if (nest[axis].role == Role::Repeat && factor == Factor::Taps)
        nest[axis].extent = 1;
    if (factor == Factor::Pixels)
      nest.inputs = {spectrum};
    else
      nest = {nest.axes, {tensor}, spectrum};
    return {simplified(nest), std::nullopt, Transform{Basis::Fourier, factor}};
  }

  /// The input that has three components makes the complex product a window sliding over them.
  Nest productOf(std::vector<View> inputs, const View &output, size_t tripled) const {
    Nest nest{tiled.axes, std::move(inputs), output};
    nest[position] = {"position", Role::Batch, 1};
    nest[point].role = Role::Batch;
    nest[component] = {"component", tripled == 0 ? Role::Row : Role::Column, 2};
    AxisId taken = nest.addAxis("taken", Role::Reduction, 2);
    componentsOf(nest.inputs[tripled]).index = component - Linear(taken) + 1;
    componentsOf(nest.inputs[1 - tripled]).index = taken;
    return simplified(std::move(nest));
  }
};

} // namespace

Formulation throughLongSpectra(const Correlation &correlation, const Cut &cut, int64_t images) {
  LongRewrite rewrite{correlation.tiled({cut}, images), cut, {}};
  const Nest &tiled = rewrite.tiled;
  Formulation &result = rewrite.result;
  size_t wide = correlation.wide;
  size_t tripled =
      tiled.volumeOf(Role::Row).typical() < tiled.volumeOf(Role::Column).typical() ? 0 : 1;
  std::vector<View> spectra(2);
  for (size_t input : {1 - wide, wide}) {
    spectra[input] =
        rewrite.allocate({Role::Batch, input == 0 ? Role::Row : Role::Column, Role::Reduction},
                         input == tripled ? 3 : 2);
    result.before.launches.push_back(rewrite.transformOf(
        input == wide ? Factor::Window : Factor::Taps, tiled.inputs[input], spectra[input]));
  }
  View products = rewrite.allocate({Role::Batch, Role::Row, Role::Column}, 2);
  result.nest = rewrite.productOf(spectra, products, tripled);
  result.after = {rewrite.transformOf(Factor::Pixels, tiled.output, products)};
  return result;
}

} // namespace conv
