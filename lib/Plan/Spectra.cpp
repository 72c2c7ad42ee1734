#include "conv/Plan/Spectra.h"

#include "conv/Plan/Walk.h"

namespace conv {
namespace {

/// An array in the workspace: for each point, component and group, a matrix whose two sides each
/// flatten the axes of one role.
struct Spectrum {
  Role outer, inner;
  int64_t components;
  ElementType type;
  Address address;
  Size pitch = 0, groupStride = 0, planeStride = 0;
};

class SpectralRewrite {
public:
  SpectralRewrite(const Correlation &correlation, const SpectralForm &form)
      : form(form), tiled(correlation.tiled(form.cuts, form.images)), wide(correlation.wide),
        isFourier(form.basis == Basis::Fourier) {
    for (const Cut &cut : form.cuts)
      points.push_back(isFourier && points.empty() ? cut.points / 2 + 1 : cut.points);
    for (Role role : {Role::Batch, Role::Row, Role::Column, Role::Reduction}) {
      const View &guide = tiled.inputs[wide];
      bool isWide = role != sideOf(1 - wide);
      walks[role] = Walk::through(tiled, tiled.axesOf(role), isWide ? guide : tiled.output);
    }
  }

  Formulation build() {
    // The smaller input takes the third component.
    tripled = lengthOf(Role::Row).typical() < lengthOf(Role::Column).typical() ? 0 : 1;
    std::array<Spectrum, 2> inputs{};
    for (size_t input : {1 - wide, wide}) {
      Spectrum &spectrum = inputs.at(input) = allocate(
          tiled.inputs[input], Role::Reduction, sideOf(input), input == tripled ? 3 : 2, form.type);
      result.before.launches.push_back(
          transformOf(input == wide ? Factor::Window : Factor::Taps, spectrum));
    }
    Spectrum products = allocate(tiled.output, sideOf(1 - wide), sideOf(wide), 2, ElementType::F32);
    result.nest = productOf(inputs, products);
    result.after = {transformOf(Factor::Pixels, products)};
    // The inverse transform magnifies the rounding errors of the sums.
    result.longestChain = kLongestChain / 8;
    return result;
  }

private:
  static Role sideOf(size_t input) { return input == 0 ? Role::Row : Role::Column; }
  Size lengthOf(Role role) const { return walks.at(role).length(); }

  /// Rows and columns are padded to whole vectors. What is computed there is never read.
  Size paddedLengthOf(Role role) const {
    constexpr int64_t kShortestPadded = 64, kWholeVectors = 4;
    Size length = lengthOf(role);
    bool isShort = length.typical() < kShortestPadded;
    return role == Role::Reduction || isShort ? length : roundUp(length, kWholeVectors);
  }

  /// The distance between neighbours of `role` in `view`.
  int64_t nearestStride(const View &view, Role role) const {
    int64_t nearest = kSaturated;
    for (AxisId axis : tiled.axesOf(role))
      if (tiled[axis].extent.typical() > 2)
        nearest = std::min(nearest, std::abs(view.strideOf(axis).typical()));
    return nearest;
  }

  /// A spectrum is contiguous where its tensor nearly is, and else along `inner`.
  Spectrum allocate(const View &tensor, Role outer, Role inner, int64_t components,
                    ElementType type) {
    constexpr int64_t kNear = 8, kLine = 16;
    if (nearestStride(tensor, outer) < std::min(nearestStride(tensor, inner), kNear + 1) ||
        lengthOf(inner) == 1)
      std::swap(outer, inner);
    Spectrum spectrum{outer, inner, isFourier ? components : 1, type, {}, paddedLengthOf(inner)};
    spectrum.groupStride = spectrum.pitch * paddedLengthOf(outer);
    // An odd number of cache lines keeps the points of a tile from sharing cache sets.
    Size lines = ceilDiv(spectrum.groupStride * lengthOf(Role::Batch), kLine);
    spectrum.planeStride = (lines / 2 * 2 + 1) * kLine;
    spectrum.address = result.before.allocate(conv::productOf(
        {product(points), spectrum.components, spectrum.planeStride, bytesOf(type)}));
    return spectrum;
  }

  void appendAxes(View &view, Role role, const Size &stride) const {
    const Walk &walk = walks.at(role);
    for (Dimension dim : packedView(tiled, walk.axes, view.type).dims) {
      dim.stride *= stride;
      view.dims.push_back(dim);
    }
  }

  PlannedLaunch transformOf(Factor factor, const Spectrum &spectrum) const {
    Nest nest = tiled;
    std::vector<AxisId> positions = nest.axesOf(Role::Position), pointAxes;
    for (size_t i = 0; i < positions.size(); ++i) {
      const Cut &cut = form.cuts[i];
      nest[positions[i]].extent = std::array{cut.pixels + cut.taps - 1, cut.taps, cut.pixels}.at(
          static_cast<size_t>(factor));
      pointAxes.push_back(nest.addAxis("point" + std::to_string(i), Role::Point, points[i]));
    }
    if (isFourier)
      pointAxes.push_back(nest.addAxis("component", Role::Point, spectrum.components));
    View view = packedView(nest, pointAxes, spectrum.type);
    view.address = spectrum.address;
    for (Dimension &dim : view.dims)
      dim.stride *= spectrum.planeStride;
    appendAxes(view, Role::Batch, spectrum.groupStride);
    appendAxes(view, spectrum.outer, spectrum.pitch);
    appendAxes(view, spectrum.inner, 1);

    for (AxisId axis : tiled.allAxes())
      if (nest[axis].role <= Role::Reduction)
        nest[axis] = {nest[axis].name, Role::Batch, view.uses(axis) ? nest[axis].extent : Size(1)};
      else if (nest[axis].role == Role::Repeat && factor == Factor::Taps)
        nest[axis].extent = 1;
    if (factor == Factor::Pixels)
      nest.inputs = {view};
    else
      nest = {nest.axes, {tiled.inputs[factor == Factor::Window ? wide : 1 - wide]}, view};
    return {simplified(nest), std::nullopt, Transform{form.basis, factor}};
  }

  Nest productOf(const std::array<Spectrum, 2> &inputs, const Spectrum &products) const {
    Nest nest;
    nest.addAxis("turn", Role::Repeat, tiled.volumeOf(Role::Repeat));
    AxisId point = nest.addAxis("point", Role::Batch, product(points));
    std::map<Role, AxisId> axes;
    for (auto [role, name] :
         {std::pair(Role::Batch, "g"), std::pair(Role::Row, "row"),
          std::pair(Role::Column, "column"), std::pair(Role::Reduction, "depth")})
      axes[role] =
          nest.addAxis(name, role, role == Role::Batch ? lengthOf(role) : paddedLengthOf(role));
    AxisId given = nest.addAxis("component", sideOf(tripled), products.components);
    AxisId taken = nest.addAxis("taken", Role::Reduction, products.components);

    auto viewOf = [&](const Spectrum &it, const Linear &component) {
      auto along = [&](Role role, const Size &stride) {
        return Dimension{axes[role], nest[axes[role]].extent, stride};
      };
      return View{it.address,
                  it.type,
                  kFullAlignment,
                  {{point, product(points), it.components * it.planeStride},
                   {component, it.components, it.planeStride},
                   along(Role::Batch, it.groupStride),
                   along(it.outer, it.pitch),
                   along(it.inner, 1)}};
    };
    for (const Spectrum &input : inputs)
      nest.inputs.push_back(
          viewOf(input, input.components == 3 ? given - Linear(taken) + 1 : taken));
    nest.output = viewOf(products, given);
    // Contractions store along their columns.
    return simplified(products.inner == Role::Column ? nest : swapped(nest));
  }

  const SpectralForm &form;
  Nest tiled;
  size_t wide, tripled = 0;
  bool isFourier;
  /// The points that are kept along each axis of a tile.
  Extents points;
  /// The order in which the axes of each role are flattened.
  std::map<Role, Walk> walks;
  Formulation result;
};

} // namespace

Formulation throughSpectra(const Correlation &correlation, const SpectralForm &form) {
  return SpectralRewrite(correlation, form).build();
}

} // namespace conv
