// A region of scalar ops over whole tensors, with several results and sums: what `conv.map` and
// `conv.view` ask for, and its nest when it has a launch of its own.
#pragma once

#include "conv/Plan/Plan.h"

namespace conv {

/// It has every dimension of its map. An extent is the map's, or 1 where the tensor is broadcast or
/// summed, or a divisor of the map's, where neighbours form groups.
struct MapTensor : Tensor {
  Address address;
};

/// A value of the region, by its number, times a factor.
struct Yielded {
  /// In the place of a number: the result of the convolution whose tail this is.
  static constexpr size_t kResult = SIZE_MAX;

  size_t value = 0;
  double scale = 1;
};

struct MapResult : MapTensor {
  StoreKind kind = StoreKind::Element;
  Yielded yielded;

  bool isSummed() const { return kind != StoreKind::Element; }
};

/// How a dimension of the results is made of the operands' dimension.
struct Stretching {
  int64_t repeat = 1, low = 0, high = 0;
  Edge edge = Edge::Constant;

  int64_t of(int64_t extent) const {
    return saturatingAdd(saturatingMultiply(extent, repeat), saturatingAdd(low, high));
  }
  bool changesAnything() const { return repeat != 1 || low != 0 || high != 0; }
};

struct MapProblem {
  std::string letters;
  /// Those of the first operand.
  Extents extents;
  std::vector<MapTensor> operands;
  std::vector<MapResult> results;
  /// By dimension, or none. A map that is stretched has no sums.
  std::vector<Stretching> stretchings;
  double fill = 0;
  /// Whether the operands are partial sums. Value i is then operand i, or for moments the count,
  /// mean and squares from i on.
  bool merges = false;
  /// The instructions for one element, roughly.
  double operations = 0;

  Stretching stretchingOf(size_t dim) const {
    return stretchings.empty() ? Stretching() : stretchings[dim];
  }
  bool hasSums() const;
  /// Whether some tensor has groups along `dim`.
  bool isGrouped(const Tensor &tensor, size_t dim) const {
    return tensor.extents[dim] != 1 && tensor.extents[dim] < extents[dim];
  }
  /// The extent of each dimension that some sum keeps apart, and 1 for the others.
  Extents keptExtents() const;
};

/// The same work with the groups as a dimension of their own, so that all indices are linear.
MapProblem withGroupsApart(MapProblem problem);

/// The sums that a first launch leaves for each of `parts` shares of its work, and the maps that
/// add them up in a fixed order.
struct PartialSums {
  /// Each is the first part. The others follow, `partStride` elements apart.
  std::vector<MapResult> planes;
  int64_t partStride = 0;
  std::vector<MapProblem> merges;

  /// Takes the room from the workspace of `plan`.
  PartialSums(const MapProblem &problem, int64_t parts, Plan &plan);

  /// The layout of a plane, which has no address.
  static Tensor planeOf(const MapProblem &problem);
};

/// The launch of `problem`, whose groups must be apart. Its row axes are those that it sums over
/// or, with no sums, those along which the small operands stay the same. With several `parts`, its
/// sums are planes.
Nest nestOf(const MapProblem &problem, int64_t parts = 1, int64_t partStride = 0);

} // namespace conv
