// The bytes that a tensor takes, and whether two tensors share any.
#pragma once

#include "conv/Problem/Tensor.h"

namespace conv {

class Footprint {
public:
  explicit Footprint(const Tensor &tensor);

  /// Becomes that of a packed tensor. It allocates nothing if it has held as many runs before.
  void cover(int64_t packedBytes);

  bool isEmpty() const { return bytes.high < bytes.low; }
  /// Views may interleave without sharing a byte, as two ranges of a tensor's channels do. Views
  /// that are too intricate to be told apart quickly count as overlapping. Allocates nothing.
  bool overlaps(const void *address, const Footprint &other, const void *otherAddress) const;

  int64_t alignment;

  /// Offsets of 0, `stride`, and so on up to `count` strides.
  struct Run {
    int64_t stride, count;
  };

private:
  /// From element zero to the lowest and the highest byte.
  Interval bytes{0, -1};
  /// By rising stride. Each byte lies above the lowest by a sum of one offset of each.
  std::vector<Run> runs;
};

} // namespace conv
