// The type, shape and place in memory of one operand.
#pragma once

#include "conv/Problem/Arithmetic.h"
#include "conv/Problem/ElementType.h"
#include "conv/Problem/Size.h"

#include <optional>
#include <string>
#include <string_view>

namespace conv {

/// A tensor's dimensions from the slowest in memory to the fastest. NHWC is {0, 2, 3, 1}.
using Order = std::vector<size_t>;
Order channelsFirst(size_t rank);
Order channelsLast(size_t rank);

/// The letters of the dimensions in logical order: "nchw", or "kchw" for a filter.
std::string dimensionLetters(size_t rank, bool isFilter);
/// Reads a layout such as "nhwc", which may be any permutation of `letters`.
std::optional<Order> parseOrder(std::string_view layout, std::string_view letters);

/// "NHWC".
std::string layoutName(const Order &order);

/// The widest access that generated code makes. Better alignment gains nothing.
constexpr int64_t kFullAlignment = 16;

/// Extents and strides are in logical order whatever the layout: N, C, spatial for an image, and
/// K, C, spatial for a filter. Strides count elements, and may be zero or negative.
struct Tensor {
  ElementType type = ElementType::F32;
  Extents extents;
  Extents strides;
  /// What the address of element zero is a multiple of, in bytes.
  int64_t alignment = kFullAlignment;
  /// 4 for int8x4, where four channels lie together and the channel stride steps between fours.
  int64_t channelBlock = 1;
  /// Empty unless some extents are arguments. Then those above are the typical values of these.
  Sizes generalExtents, generalStrides;

  static Tensor packed(ElementType type, Extents extents, const Order &order,
                       int64_t channelBlock = 1);
  static Tensor packedOver(ElementType type, const Sizes &extents, const Order &order,
                           int64_t channelBlock = 1);

  /// The extents and the strides at any size, as plans must read and write them.
  Sizes allExtents() const;
  Sizes allStrides() const;
  Size extentOf(size_t dim) const { return isGeneral() ? allExtents()[dim] : Size(extents[dim]); }
  Size strideOf(size_t dim) const { return isGeneral() ? allStrides()[dim] : Size(strides[dim]); }
  void setSizes(const Sizes &newExtents, const Sizes &newStrides);
  bool isGeneral() const { return !generalExtents.empty(); }
  /// The tensor of one call.
  Tensor at(const SizeValues &valueOf) const;

  size_t rank() const { return extents.size(); }
  int64_t elements() const { return product(extents); }
  int64_t bytes() const { return saturatingMultiply(elements(), bytesOf(type)); }
  Extents spatialExtents() const { return {extents.begin() + 2, extents.end()}; }
  /// The offsets of the lowest and highest element from element zero.
  Interval reach() const;
  /// The dimensions by falling stride.
  Order order() const;
  bool isPacked(const Order &order) const;
  /// True unless the strides prove that every element has an address of its own.
  bool mayOverlapItself() const;
  /// Refuses strides, an alignment or a channel block that no tensor can have.
  void checkStorage() const;

  bool operator==(const Tensor &) const = default;
};

} // namespace conv
