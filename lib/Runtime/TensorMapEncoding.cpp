#include "conv/Runtime/TensorMapEncoding.h"

#include <bit>

namespace conv {

ConvTensorMap encodingOf(const TensorMap &map, const SizeValues &valueOf) {
  constexpr int kUint8 = 0, kUint16 = 1, kUint32 = 2, kTf32 = 11, kPromoteTo128Bytes = 2;
  constexpr int64_t kSmallBytes = 128 << 10;
  ConvTensorMap encoding{
      .isIm2col = !map.lowerCorner.empty(),
      // TMA rounds f32 to the nearest TF32, where wgmma would truncate it.
      .dataType = map.type == ElementType::F32   ? kTf32
                  : map.type == ElementType::I32 ? kUint32
                  : isHalf(map.type)             ? kUint16
                                                 : kUint8,
      // Lines of 32, 64 and 128 bytes take the swizzles 1, 2 and 3.
      .swizzle = std::countr_zero(static_cast<uint64_t>(map.box[0] * bytesOf(map.type))) - 4,
      .l2Promotion = kPromoteTo128Bytes,
      .rank = static_cast<uint32_t>(map.extents.size())};
  auto fill = [&](auto &array, const auto &values) {
    for (size_t dim = 0; dim < std::min(std::size(array), values.size()); ++dim)
      array[dim] = valueOf(values[dim]);
  };
  fill(encoding.extents, map.extents);
  fill(encoding.strides, map.strides);
  fill(encoding.box, map.box);
  fill(encoding.steps, map.steps);
  fill(encoding.lowerCorner, map.lowerCorner);
  fill(encoding.upperCorner, map.upperCorner);

  uint64_t bytes = encoding.extents[0] * bytesOf(map.type);
  for (size_t dim = 1; dim < encoding.rank; ++dim)
    bytes += (encoding.extents[dim] - 1) * encoding.strides[dim - 1];
  encoding.isSmall = bytes < kSmallBytes;
  return encoding;
}

} // namespace conv
