#include "conv/Problem/Tensor.h"

#include "conv/Problem/Error.h"

#include <bit>
#include <cctype>
#include <cstdlib>
#include <numeric>
#include <ranges>

namespace conv {

Order channelsFirst(size_t rank) {
  Order order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Order channelsLast(size_t rank) {
  Order order = channelsFirst(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

std::string dimensionLetters(size_t rank, bool isFilter) {
  return (isFilter ? "kc" : "nc") + std::string("dhw").substr(5 - rank);
}

std::optional<Order> parseOrder(std::string_view layout, std::string_view letters) {
  if (!std::ranges::is_permutation(layout, letters))
    return std::nullopt;
  Order order;
  for (char letter : layout)
    order.push_back(letters.find(letter));
  return order;
}

std::string layoutName(const Order &order) {
  std::string letters = dimensionLetters(order.size(), false), name;
  for (size_t dim : order)
    name += static_cast<char>(std::toupper(letters[dim]));
  return name;
}

/// How many times the stride of `dim` is taken.
static int64_t stepsAlong(const Tensor &tensor, size_t dim) {
  return dim == 1 ? ceilDiv(tensor.extents[dim], tensor.channelBlock) : tensor.extents[dim];
}

Tensor Tensor::packed(ElementType type, Extents extents, const Order &order, int64_t channelBlock) {
  return packedOver(type, sizesOf(extents), order, channelBlock);
}

Tensor Tensor::packedOver(ElementType type, const Sizes &extents, const Order &order,
                          int64_t channelBlock) {
  Sizes strides(order.size());
  Size stride = channelBlock;
  for (size_t dim : std::views::reverse(order)) {
    strides[dim] = stride;
    Size steps = mostOf(extents[dim], 1);
    stride *= dim == 1 ? ceilDiv(steps, channelBlock) : steps;
  }
  Tensor tensor{.type = type, .channelBlock = channelBlock};
  tensor.setSizes(extents, strides);
  return tensor;
}

static Sizes currentSizes(const Extents &typical, const Sizes &general) {
  if (!general.empty() && typicalOf(general) != typical)
    throw NeedsExactSizes("a plan has changed a tensor at its typical size alone");
  return general.empty() ? sizesOf(typical) : general;
}

Sizes Tensor::allExtents() const { return currentSizes(extents, generalExtents); }
Sizes Tensor::allStrides() const { return currentSizes(strides, generalStrides); }

void Tensor::setSizes(const Sizes &newExtents, const Sizes &newStrides) {
  bool isExact = std::ranges::all_of(newExtents, &Size::isConstant) &&
                 std::ranges::all_of(newStrides, &Size::isConstant);
  extents = typicalOf(newExtents);
  strides = typicalOf(newStrides);
  generalExtents = isExact ? Sizes() : newExtents;
  generalStrides = isExact ? Sizes() : newStrides;
}

Tensor Tensor::at(const SizeValues &valueOf) const {
  return isGeneral() ? Tensor{type, valueOf(generalExtents), valueOf(generalStrides), alignment,
                              channelBlock}
                     : *this;
}

Interval Tensor::reach() const {
  if (elements() == 0)
    return {0, -1};
  Interval offsets{0, channelBlock - 1};
  for (size_t dim = 0; dim < rank(); ++dim)
    offsets = offsets + Interval{0, stepsAlong(*this, dim) - 1} * strides[dim];
  return offsets;
}

Order Tensor::order() const {
  Order order = channelsFirst(rank());
  // A unit dimension shares its stride with the one outside it, and so goes second.
  std::ranges::stable_sort(order, std::greater{}, [&](size_t dim) {
    return std::pair(std::abs(strides[dim]), extents[dim] > 1);
  });
  return order;
}

bool Tensor::isPacked(const Order &order) const {
  Tensor dense = packed(type, extents, order, channelBlock);
  return elements() == 0 || std::ranges::all_of(order, [&](size_t dim) {
           return extents[dim] == 1 || strides[dim] == dense.strides[dim];
         });
}

bool Tensor::mayOverlapItself() const {
  if (elements() == 0)
    return false;
  int64_t covered = channelBlock;
  Order slowestFirst = order();
  for (size_t dim : std::views::reverse(slowestFirst)) {
    int64_t steps = stepsAlong(*this, dim), stride = std::abs(strides[dim]);
    if (steps > 1 && stride < covered)
      return true;
    covered = saturatingAdd(covered, saturatingMultiply(steps - 1, stride));
  }
  return false;
}

void Tensor::checkStorage() const {
  if (strides.size() != rank())
    refuse("a tensor of rank ", rank(), " has ", strides.size(), " strides");
  for (int64_t stride : strides)
    if (stride < -kSaturated || stride > kSaturated)
      refuse("a stride of ", stride, " elements is past any memory");
  if (alignment < bytesOf(type) || !std::has_single_bit(static_cast<uint64_t>(alignment)))
    refuse("alignment is ", alignment, ", but must be a power of two of at least ", bytesOf(type),
           " bytes, the size of ", nameOf(type));
  if (channelBlock != 1 && type != ElementType::I8)
    refuse("only i8 tensors hold channels in blocks of 4, not ", nameOf(type));
}

} // namespace conv
