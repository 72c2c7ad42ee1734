#include "Reshape.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace conv {

LaidOut transposed(ImplicitLocOpBuilder &b, const LaidOut &tensor, const std::string &layout) {
  if (layout == tensor.layout)
    return tensor;
  SmallVector<int64_t> sources;
  SmallVector<OpFoldResult> extents;
  for (char letter : layout) {
    sources.push_back(tensor.placeOf(letter));
    extents.push_back(tensor::getMixedSize(b, b.getLoc(), tensor.value, sources.back()));
  }
  Value empty = tensor::EmptyOp::create(b, extents, tensor.type().getElementType());
  return {linalg::TransposeOp::create(b, tensor.value, empty, sources)->getResult(0), layout};
}

/// Each of `rank` dimensions alone, but for the `count` from `first` on.
static SmallVector<ReassociationIndices> joining(int64_t rank, int64_t first, int64_t count) {
  SmallVector<ReassociationIndices> groups;
  for (int64_t dim = 0; dim < rank; ++dim) {
    if (dim <= first || dim >= first + count)
      groups.emplace_back();
    groups.back().push_back(dim);
  }
  return groups;
}

LaidOut merged(ImplicitLocOpBuilder &b, LaidOut tensor, char outer, char inner) {
  if (!tensor.has(outer))
    return tensor;
  if (!tensor.has(inner)) {
    tensor.layout[tensor.placeOf(outer)] = inner;
    return tensor;
  }
  std::string layout = tensor.layout;
  std::erase(layout, outer);
  size_t place = layout.find(inner);
  tensor = transposed(b, tensor, std::string(layout).insert(place, 1, outer));
  return {b.createOrFold<tensor::CollapseShapeOp>(tensor.value,
                                                  joining(tensor.type().getRank(), place, 2)),
          layout};
}

LaidOut split(ImplicitLocOpBuilder &b, const LaidOut &tensor, char inner, int64_t groups) {
  unsigned place = tensor.placeOf(inner);
  SmallVector<int64_t> shape(tensor.type().getShape());
  shape[place] /= shape[place] == kDynamic ? 1 : groups;
  shape.insert(shape.begin() + place, groups);
  return {b.createOrFold<tensor::ExpandShapeOp>(tensor.type().clone(shape), tensor.value,
                                                joining(std::ssize(shape), place, 2)),
          std::string(tensor.layout).insert(place, 1, 'g')};
}

LaidOut withUnits(ImplicitLocOpBuilder &b, const LaidOut &tensor, std::string_view letters) {
  std::string layout = tensor.layout;
  llvm::copy_if(letters, std::back_inserter(layout), [&](char one) { return !tensor.has(one); });
  if (layout == tensor.layout)
    return tensor;
  SmallVector<int64_t> shape(tensor.type().getShape());
  shape.resize(layout.size(), 1);
  int64_t rank = std::ssize(shape);
  return {b.createOrFold<tensor::ExpandShapeOp>(tensor.type().clone(shape), tensor.value,
                                                joining(rank, tensor.type().getRank() - 1, rank)),
          layout};
}

LaidOut withoutUnits(ImplicitLocOpBuilder &b, const LaidOut &tensor, std::string_view kept) {
  std::string layout;
  SmallVector<ReassociationIndices> groups(1);
  for (auto [dim, letter] : llvm::enumerate(tensor.layout)) {
    bool isKept = llvm::is_contained(kept, letter);
    if (isKept && !layout.empty())
      groups.emplace_back();
    if (isKept)
      layout += letter;
    groups.back().push_back(static_cast<int64_t>(dim));
  }
  if (layout == tensor.layout)
    return tensor;
  if (layout.empty())
    groups.clear();
  return {b.createOrFold<tensor::CollapseShapeOp>(tensor.value, groups), layout};
}

LaidOut padded(ImplicitLocOpBuilder &b, const LaidOut &tensor, ArrayRef<Window> windows,
               Value filler) {
  if (llvm::all_of(windows, [](const Window &at) { return at.padLow + at.padHigh == 0; }))
    return tensor;
  SmallVector<OpFoldResult> low(tensor.layout.size(), b.getIndexAttr(0)), high = low;
  for (auto [letter, window] : llvm::zip(spatialLetters(windows.size()), windows)) {
    low[tensor.placeOf(letter)] = b.getIndexAttr(window.padLow);
    high[tensor.placeOf(letter)] = b.getIndexAttr(window.padHigh);
  }
  if (!filler)
    filler = arith::ConstantOp::create(b, b.getZeroAttr(tensor.type().getElementType()));
  return {tensor::PadOp::create(b, Type(), tensor.value, low, high, filler), tensor.layout};
}

} // namespace conv
