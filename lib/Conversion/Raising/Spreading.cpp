#include "Spreading.h"

#include "KnownExtents.h"
#include "Neighbours.h"

using namespace mlir;

namespace conv {
namespace {

/// Element `i` of the source lies at `offset + i * step` along each dimension, among zeros.
struct Spread {
  LaidOut source;
  SmallVector<int64_t> offsets, steps;
  bool isCropped = false;

  int64_t offset(char letter) const { return offsets[source.placeOf(letter)]; }
  int64_t step(char letter) const { return steps[source.placeOf(letter)]; }
};

} // namespace

template <class Slice> static bool hasStaticPlaces(Slice slice) {
  return slice && slice.getDroppedDims().none() && slice.getOffsets().empty() &&
         slice.getStrides().empty() && *llvm::min_element(slice.getStaticStrides()) > 0;
}

/// Nothing unless `tensor` is spread along its spatial axes alone.
static std::optional<Spread> spreadOf(const LaidOut &tensor, KnownExtents &known) {
  auto crop = tensor.value.getDefiningOp<tensor::ExtractSliceOp>();
  if (crop && (!hasStaticPlaces(crop) || !crop.hasUnitStride()))
    return std::nullopt;
  auto insert = (crop ? crop.getSource() : tensor.value).getDefiningOp<tensor::InsertSliceOp>();
  if (!hasStaticPlaces(insert) || !isZero(insert.getDest()))
    return std::nullopt;
  Spread spread{{insert.getSource(), tensor.layout},
                llvm::to_vector(insert.getStaticOffsets()),
                llvm::to_vector(insert.getStaticStrides()),
                crop != nullptr};
  for (auto [dim, letter] : llvm::enumerate(tensor.layout)) {
    spread.offsets[dim] -= crop ? crop.getStaticOffsets()[dim] : 0;
    if (!StringRef("dhw").contains(letter) &&
        (spread.offsets[dim] != 0 || spread.steps[dim] != 1 ||
         known.constant(known.of(spread.source, letter) - known.of(tensor, letter)) != 0))
      return std::nullopt;
  }
  return spread;
}

void foldSpreadFilter(LinalgConvolution &it) {
  KnownExtents known(it.filter.value.getContext());
  std::optional<Spread> spread = spreadOf(it.filter, known);
  if (!spread)
    return;
  std::vector<Window> windows = it.conv.windows;
  for (auto [letter, window] : llvm::zip(spatialLetters(windows.size()), windows)) {
    if (!it.filter.has(letter))
      continue;
    AffineExpr span = (known.of(spread->source, letter) - 1) * spread->step(letter) + 1;
    if (spread->offset(letter) != 0 || known.constant(span - known.of(it.filter, letter)) != 0)
      return;
    window.dilation = saturatingMultiply(window.dilation, spread->step(letter));
  }
  it.filter = spread->source;
  it.conv.windows = windows;
}

/// The filter with its taps in reverse, and with the roles of its channels exchanged in each group.
static LaidOut mirrored(ImplicitLocOpBuilder &b, LaidOut filter, int64_t groups) {
  filter = withUnits(b, filter, "kc");
  if (groups > 1)
    filter = split(b, filter, 'k', groups);
  // The groups go before what becomes `k`, so that merging them copies nothing more.
  std::string order = filter.layout;
  if (std::erase(order, 'g') > 0)
    order.insert(order.find('c'), 1, 'g');
  auto sources = llvm::map_to_vector(filter.layout, [&](char letter) {
    AffineExpr loop = b.getAffineDimExpr(order.find(letter));
    return StringRef("dhw").contains(letter) ? filter.extent(letter) - 1 - loop : loop;
  });
  auto shape = llvm::map_to_vector(order, [&](char letter) { return filter.extent(letter); });
  Value empty = tensor::EmptyOp::create(b, shape, filter.type().getElementType());
  auto copy =
      linalg::GenericOp::create(b, empty.getType(), filter.value, empty,
                                ArrayRef{AffineMap::get(order.size(), 0, sources, b.getContext()),
                                         b.getMultiDimIdentityMap(order.size())},
                                SmallVector(order.size(), utils::IteratorType::parallel),
                                [](OpBuilder &body, Location at, ValueRange elements) {
                                  linalg::YieldOp::create(body, at, elements.front());
                                });
  std::swap(order[order.find('k')], order[order.find('c')]);
  return merged(b, {copy.getResult(0), order}, 'g', 'k');
}

Window addTransposedAxis(Convolution &conv, int64_t stride, int64_t dilation, int64_t before,
                         int64_t after) {
  int64_t low = ceilDiv(std::max<int64_t>(before, 0), stride),
          high = std::max<int64_t>(after, 0) / stride;
  after -= high * stride;
  conv.windows.push_back({stride, dilation, low * stride - before, std::max<int64_t>(-after, 0),
                          std::max<int64_t>(after, 0)});
  return {.padLow = low, .padHigh = high};
}

/// Images that are only surrounded by zeros are padded.
static bool foldSurrounding(LinalgConvolution &it, const Spread &spread, KnownExtents &known) {
  std::vector<Window> windows = it.conv.windows;
  for (auto [letter, window] : llvm::zip(spatialLetters(windows.size()), windows)) {
    int64_t zeros =
        known.constant(known.of(it.images, letter) - known.of(spread.source, letter)).value_or(-1);
    if (spread.step(letter) != 1 || spread.offset(letter) < 0 || zeros < spread.offset(letter))
      return false;
    window.padLow += spread.offset(letter);
    window.padHigh += zeros - spread.offset(letter);
  }
  it.images = spread.source;
  it.conv.windows = windows;
  return true;
}

void foldSpreadImages(ImplicitLocOpBuilder &b, LinalgConvolution &it) {
  KnownExtents known(b.getContext());
  std::optional<Spread> spread = spreadOf(it.images, known);
  if (!spread || foldSurrounding(it, *spread, known) || !it.filter.type().hasStaticShape() ||
      it.zeroPoints.images || it.zeroPoints.filter)
    return;
  Convolution conv{.groups = it.conv.groups, .transposed = true};
  std::vector<Window> zeros;
  for (auto [letter, window] : llvm::zip(spatialLetters(it.conv.windows.size()), it.conv.windows)) {
    int64_t step = spread->step(letter), span = window.span(it.filter.extent(letter));
    // What the result has beyond the outputs that the pixels reach.
    std::optional<int64_t> surplus = known.constant(
        known.of(it.init, letter) - (known.of(spread->source, letter) - 1) * step - span);
    // Padding stands for zeros, where the cropped pixels would come back.
    if (window.stride != 1 || !surplus || (spread->isCropped && window.padLow + window.padHigh > 0))
      return;
    int64_t before = spread->offset(letter) + window.padLow - (span - 1);
    zeros.push_back(addTransposedAxis(conv, step, window.dilation, before, *surplus - before));
  }
  it.images = padded(b, spread->source, zeros);
  it.filter = mirrored(b, it.filter, conv.groups);
  it.conv = conv;
}

} // namespace conv
