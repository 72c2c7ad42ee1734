#include "conv/Plan/Correlation.h"

#include <numeric>

namespace conv {

double Correlation::Along::pointsInAll(const Cut &cut) const {
  return cut.points * expectedPieces(pixels, cut.pixels) * expectedPieces(taps, cut.taps);
}

Cut Correlation::Along::winogradCut(int64_t most) const {
  Cut best{2, 2, 3};
  for (int64_t r = 2; r < most && r <= taps.typical(); ++r)
    for (int64_t m = 2; m + r - 1 <= most && m <= pixels.typical(); ++m)
      if (Cut cut{m, r, m + r - 1}; pointsInAll(cut) <= pointsInAll(best))
        best = cut;
  return best;
}

Cut Correlation::Along::fourierCut(int64_t length) const {
  std::optional<Cut> best;
  for (int64_t r = 2; r < length && r <= taps.typical(); ++r) {
    int64_t most = length - r + 1;
    if (Cut cut{pixels.isConstant() ? evenPiece(pixels, most) : most, r, length};
        !best || pointsInAll(cut) < pointsInAll(*best))
      best = cut;
  }
  return best.value_or(Cut{2, 2, length});
}

Correlation::Correlation(const Problem &problem)
    : nest(writtenNestOf(PlacedProblem(problem), Phases::AsColumns)),
      wide(problem.direction == Direction::BackwardWeights ? 1 : 0) {
  std::vector<Dimension> &dims = nest.inputs[wide].dims;
  for (size_t dim = 2; dim < dims.size(); ++dim) {
    const Linear &index = dims[dim].index;
    AxisId pixel = index.terms.begin()->first, tap = index.terms.rbegin()->first;
    if (!nest[pixel].isParallel())
      std::swap(pixel, tap);
    int64_t a = index.coefficient(pixel), b = index.coefficient(tap), common = std::gcd(a, b);
    int64_t pixelPhases = std::abs(b) / common, tapPhases = a / common;
    Along along{pixel,
                tap,
                pixelPhases,
                tapPhases,
                ceilDiv(nest[pixel].extent, pixelPhases),
                ceilDiv(nest[tap].extent, tapPhases),
                b < 0};
    if (along.pixels.typical() > 1 && along.taps.typical() > 1)
      axes.push_back(along);
    // A tile overhangs. What no pixel reads must not reach the result, even as rounding error.
    dims[dim].extent = leastOf(mostOf(nest.rangeOf(index).high + 1, 0), dims[dim].extent);
  }
  if (axes.size() > 2)
    axes.erase(axes.begin());
}

static void substitute(View &view, AxisId axis, const Linear &value) {
  for (Dimension &dim : view.dims)
    dim.index = dim.index.substituted(axis, value);
}

Nest Correlation::tiled(const std::vector<Cut> &cuts, int64_t images) const {
  Nest result = nest;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Along &along = axes[i];
    const Axis &pixel = nest[along.pixel], &tap = nest[along.tap];
    AxisId pixelPhase = result.addAxis("phase_" + pixel.name, pixel.role, along.pixelPhases);
    AxisId tapPhase = result.addAxis("phase_" + tap.name, tap.role, along.tapPhases);
    AxisId position = result.addAxis("in_" + pixel.name, Role::Position, 1);
    Size parts = ceilDiv(along.taps, cuts[i].taps);
    result[along.pixel].extent = ceilDiv(along.pixels, cuts[i].pixels);
    result[along.tap].extent = parts;

    auto tapAt = [&](const Linear &within) {
      Linear index = (along.tap * cuts[i].taps + within) * along.tapPhases + tapPhase;
      return along.isReversed ? int64_t{parts} * cuts[i].taps * along.tapPhases - 1 - index : index;
    };
    substitute(result.inputs[wide], along.tap, tapAt(0));
    substitute(result.inputs[1 - wide], along.tap, tapAt(position));
    Linear pixelAt = (along.pixel * cuts[i].pixels + position) * along.pixelPhases + pixelPhase;
    result.forEachView([&](View &view) { substitute(view, along.pixel, pixelAt); });
  }
  if (Size batch = nest[kImageAxis].extent; batch.isConstant() && images < batch) {
    AxisId turn = result.addAxis("turn", Role::Repeat, ceilDiv(batch, images));
    result[kImageAxis].extent = images;
    result.forEachView(
        [&](View &view) { substitute(view, kImageAxis, turn * images + kImageAxis); });
  }
  return result;
}

} // namespace conv
