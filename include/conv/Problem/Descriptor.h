// MIOpen's way to describe a convolution, and its texts. It says less than `Convolution` can.
#pragma once

#include "conv/Problem/Problem.h"

namespace conv {

struct Descriptor {
  enum Mode : uint8_t { Conv, Transposed, Group, Depthwise };

  int64_t dims = 2;
  /// A `Mode` and a `PaddingMode`, as the caller gave them: they may be out of range.
  int64_t mode = Conv, paddingMode = 0;
  Extents pads{0, 0}, strides{1, 1}, dilations{1, 1}, outputPads{0, 0};
  int64_t groups = 1;

  /// Nothing if the pads differ between the two ends of an axis.
  static std::optional<Descriptor> of(const Convolution &conv);

  /// Refuses whatever MIOpen's rules call invalid.
  Convolution convolution() const;
  /// "conv2d, miopenConvolution, miopenPaddingDefault, {1, 1}, {1, 1}, {1, 1}, "
  std::string printed() const;
};

/// The type of y. `asked` counts only for integer operands, and only if it is i32.
ElementType miopenOutputType(ElementType input, ElementType asked);

/// The key of `problem` in MIOpen's find-db.
std::string findDbKey(const Problem &problem);

} // namespace conv
