#include "HostArray.h"

#include "conv/Problem/Error.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>
#include <cstring>
#include <iomanip>

namespace conv {

static_assert(std::numeric_limits<long double>::digits >= 64);

NumberType NumberType::of(ElementType type) {
  if (isFloat8(type))
    return {type == ElementType::E4M3 ? '4' : '5', 1};
  return {isInteger(type) ? 'i' : type == ElementType::BF16 ? 'V' : 'f', bytesOf(type)};
}

std::optional<ElementType> NumberType::asElementType() const {
  for (const ElementRow &row : kElementTypes)
    if (of(row.type) == *this)
      return row.type;
  return std::nullopt;
}

std::string NumberType::name() const {
  if (std::optional<ElementType> known = asElementType())
    return std::string(nameOf(*known));
  return kind == 'b' ? "i1" : concat(kind, kind == 'u' ? "i" : "", 8 * size);
}

long double NumberType::decode(const std::byte *element) const {
  if (std::optional<ElementType> known = asElementType())
    return conv::decode(*known, element);
  uint64_t bits = 0;
  std::memcpy(&bits, element, size);
  if (kind == 'f')
    return std::bit_cast<double>(bits);
  if (kind == 'i')
    return llvm::SignExtend64(bits, 8 * size);
  // LLVM leaves the other bits of a stored i1 unspecified.
  return kind == 'b' ? bits & 1 : bits;
}

void NumberType::encode(long double value, std::byte *element) const {
  if (!isFloat()) {
    long double count = kind == 'b' ? 2 : std::ldexp(1.0L, static_cast<int>(8 * size)),
                least = kind == 'i' ? -count / 2 : 0;
    if (value < least || value >= least + count)
      refuse("it holds ", std::setprecision(20), value, ", which does not fit ", name());
  }
  if (std::optional<ElementType> known = asElementType())
    return conv::encode(*known, static_cast<double>(value), element);
  uint64_t bits = kind == 'f'   ? std::bit_cast<uint64_t>(static_cast<double>(value))
                  : kind == 'i' ? static_cast<uint64_t>(static_cast<int64_t>(value))
                                : static_cast<uint64_t>(value);
  std::memcpy(element, &bits, size);
}

int64_t ArrayType::checkedBytes() const {
  int64_t bytes = saturatingMultiply(product(extents), element.size);
  checkMemory(*Device::open("cpu"), {}, bytes);
  return bytes;
}

HostArray::HostArray(ArrayType type) : ArrayType(std::move(type)), bytes(checkedBytes()) {}

/// Calls `visit` on the number and the offset of each element.
template <class Visit> static void forEachElement(const HostTensor &host, const Visit &visit) {
  Extents index(host.tensor.rank(), 0);
  int64_t number = 0;
  for (bool more = host.tensor.elements() > 0; more; more = advance(index, host.tensor.extents))
    visit(number++, host.offsetOf(index));
}

HostArray::HostArray(const HostTensor &host)
    : HostArray(ArrayType{NumberType::of(host.tensor.type), host.tensor.extents}) {
  forEachElement(host, [&](int64_t number, int64_t offset) { set(number, host.at(offset)); });
}

HostTensor HostArray::laidOutAs(const Tensor &tensor) const {
  HostTensor host(tensor);
  forEachElement(host, [&](int64_t number, int64_t offset) {
    host.set(offset, static_cast<double>(at(number)));
  });
  return host;
}

HostArray HostArray::random(const ArrayType &type, uint64_t seed) {
  HostArray array(type);
  std::optional<ElementType> known = type.element.asElementType();
  HostTensor drawn(Tensor::packed(known.value_or(ElementType::F32), {array.count()}, {0}));
  drawn.randomize(seed);
  for (int64_t i = 0; i < array.count(); ++i)
    array.set(i, known || type.element.isFloat() ? drawn.at(i) : drawn.at(i) > 0 ? 1 : 0);
  return array;
}

} // namespace conv
