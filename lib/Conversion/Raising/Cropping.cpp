#include "Cropping.h"

#include "../Reshape.h"
#include "KnownExtents.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"

#include <map>

using namespace mlir;

namespace conv {

using KeptExtents = std::map<char, OpFoldResult>;

/// Keeps the start of each of those axes.
static void cropTo(ImplicitLocOpBuilder &b, LaidOut &images, const KeptExtents &kept) {
  if (kept.empty())
    return;
  // A slice of a buffer may no longer be able to merge them.
  images = merged(b, images, 'g', 'c');
  SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(b, b.getLoc(), images.value),
                            zeros(sizes.size(), b.getIndexAttr(0)),
                            ones(sizes.size(), b.getIndexAttr(1));
  for (auto [letter, extent] : kept)
    sizes[images.placeOf(letter)] = extent;
  images.value = tensor::ExtractSliceOp::create(b, images.value, zeros, sizes, ones);
}

static bool isStaticAlong(const LinalgConvolution &it, char letter) {
  return std::min({it.images.extent(letter), it.init.extent(letter), it.filter.extent(letter)}) !=
         kDynamic;
}

void cropDynamicAxes(ImplicitLocOpBuilder &b, LinalgConvolution &it) {
  auto sizeOf = [&](const LaidOut &tensor, char letter) -> OpFoldResult {
    return tensor.has(letter)
               ? tensor::getMixedSize(b, b.getLoc(), tensor.value, tensor.placeOf(letter))
               : b.getIndexAttr(1);
  };
  KnownExtents known(b.getContext());
  KeptExtents kept;
  for (auto [letter, window] : llvm::zip(spatialLetters(it.conv.windows.size()), it.conv.windows)) {
    if (isStaticAlong(it, letter) || window.stride < 1)
      continue;
    AffineExpr reach = (known.of(it.filter, letter) - 1) * window.dilation,
               implied = (known.of(it.images, letter) - reach - 1).floorDiv(window.stride) + 1;
    if (known.constant(implied - known.of(it.init, letter)) == 0)
      continue;
    AffineExpr outputs = b.getAffineSymbolExpr(0), taps = b.getAffineSymbolExpr(1);
    kept[letter] = affine::makeComposedFoldedAffineApply(
        b, b.getLoc(), (outputs - 1) * window.stride + (taps - 1) * window.dilation + 1,
        {sizeOf(it.init, letter), sizeOf(it.filter, letter)});
  }
  cropTo(b, it.images, kept);
}

void cropStaticAxes(ImplicitLocOpBuilder &b, LinalgConvolution &it) {
  KeptExtents kept;
  for (auto [letter, window] : llvm::zip(spatialLetters(it.conv.windows.size()), it.conv.windows)) {
    int64_t extent = it.images.extent(letter), outputs = it.init.extent(letter),
            taps = it.filter.extent(letter);
    if (std::min({extent, outputs, taps, window.stride, window.dilation}) < 1)
      continue;
    int64_t needed = (outputs - 1) * window.stride + window.span(taps) - window.padLow;
    if (extent + window.padHigh < needed + window.stride)
      continue;
    window.padHigh = std::max<int64_t>(needed - extent, 0);
    if (extent >= needed + window.stride)
      kept[letter] = b.getIndexAttr(std::max<int64_t>(needed, 1));
  }
  cropTo(b, it.images, kept);
}

} // namespace conv
