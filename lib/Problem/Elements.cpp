#include "conv/Problem/Elements.h"

#include "conv/Problem/Float8.h"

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

static std::vector<double> allFloat8s(ElementType type) {
  auto [fractionBits, bias, largest] = formatOf(type);
  std::vector<double> values(256);
  for (int bits = 0; bits < 128; ++bits) {
    int exponent = bits >> fractionBits, fraction = bits % (1 << fractionBits);
    double value = std::ldexp(fraction + (exponent > 0 ? 1 << fractionBits : 0),
                              std::max(exponent, 1) - bias - fractionBits);
    values[bits] = value <= largest ? value : fraction == 0 ? INFINITY : NAN;
    values[bits + 128] = -values[bits];
  }
  return values;
}

static uint64_t float8BitsOf(const Float8Format &format, double value) {
  if (std::isnan(value))
    return kFloat8Nan;
  double size = std::min(std::abs(value), format.largest);
  int exponent = std::ilogb(std::max(size, format.smallestNormal()));
  // The leading one of a normal number adds one to the exponent's field.
  int64_t units = std::llrint(std::ldexp(size, format.fractionBits - exponent));
  return ((exponent + format.bias - 1) << format.fractionBits) + units +
         (std::signbit(value) ? 128 : 0);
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
  if (type == ElementType::E4M3 || type == ElementType::E5M2) {
    static const std::array kValues{allFloat8s(ElementType::E4M3), allFloat8s(ElementType::E5M2)};
    return kValues[type == ElementType::E4M3 ? 0 : 1][read<uint8_t>(element)];
  }
  return type == ElementType::I8 ? read<int8_t>(element) : read<int32_t>(element);
}

static uint64_t bitsOf(ElementType type, double value) {
  constexpr uint64_t kBF16Nan = 0x7fc0;
  if (isInteger(type))
    return std::llround(value);
  if (isFloat8(type))
    return float8BitsOf(formatOf(type), value);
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
