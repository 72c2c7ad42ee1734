#include "conv/Problem/Elements.h"

#include <bit>
#include <cmath>
#include <cstring>

namespace conv {

template <class T> static T read(const std::byte *element) {
  T value{};
  std::memcpy(&value, element, sizeof value);
  return value;
}

/// A table is several times faster than the compiler's portable conversion.
static std::vector<float> allHalves() {
  std::vector<float> values(1 << 16);
  for (size_t bits = 0; bits < values.size(); ++bits)
    values[bits] = std::bit_cast<_Float16>(static_cast<uint16_t>(bits));
  return values;
}

double decode(ElementType type, const std::byte *element) {
  if (type == ElementType::F16) {
    static const std::vector<float> kHalves = allHalves();
    return kHalves[read<uint16_t>(element)];
  }
  if (type == ElementType::BF16)
    return std::bit_cast<float>(uint32_t{read<uint16_t>(element)} << 16);
  if (type == ElementType::F32)
    return read<float>(element);
  return type == ElementType::I8 ? read<int8_t>(element) : read<int32_t>(element);
}

static uint64_t bitsOf(ElementType type, double value) {
  constexpr uint64_t kBF16Nan = 0x7fc0;
  if (isInteger(type))
    return std::llround(value);
  if (type == ElementType::F16)
    return std::bit_cast<uint16_t>(static_cast<_Float16>(value));
  uint64_t bits = std::bit_cast<uint32_t>(static_cast<float>(value));
  if (type == ElementType::F32)
    return bits;
  return std::isnan(value) ? kBF16Nan : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

void encode(ElementType type, double value, std::byte *element) {
  uint64_t bits = bitsOf(type, value);
  std::memcpy(element, &bits, bytesOf(type));
}

bool advance(Extents &index, const Extents &extents) {
  for (size_t dim = index.size(); dim-- > 0; index[dim] = 0)
    if (++index[dim] < extents[dim])
      return true;
  return false;
}

} // namespace conv
