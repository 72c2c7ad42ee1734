// A packed array of any type that a host's function may take, and not only of those that we
// convolve.
#pragma once

#include "conv/Trial/HostTensor.h"

namespace conv {

struct NumberType {
  /// As in NumPy: 'f', 'i', 'u', 'b' for booleans, or 'V' for the two opaque bytes of a bf16.
  /// NumPy has no fp8, which is here '4' or '5', by the bits of its exponent.
  char kind = 'f';
  int64_t size = 4;

  static NumberType of(ElementType type);
  std::optional<ElementType> asElementType() const;
  bool isFloat() const { return kind == 'f' || isForeign(); }
  /// Whether it is a float that NumPy lacks.
  bool isForeign() const { return kind == 'V' || kind == '4' || kind == '5'; }
  /// As in MLIR: "f64", "ui8", "i1".
  std::string name() const;

  /// A long double holds every value of every type.
  long double decode(const std::byte *element) const;
  /// Rounds to a float, and refuses what does not fit an integer.
  void encode(long double value, std::byte *element) const;

  bool operator==(const NumberType &) const = default;
};

struct ArrayType {
  NumberType element;
  /// Those of a parameter may be dynamic.
  Extents extents;

  /// Refuses an array that does not fit the host's memory.
  int64_t checkedBytes() const;
};

struct HostArray : ArrayType {
  explicit HostArray(ArrayType type);
  explicit HostArray(const HostTensor &host);
  /// Floats are uniform in [-1, 1). Integers that we do not convolve may be indices, so are 0 or 1.
  static HostArray random(const ArrayType &type, uint64_t seed);

  int64_t count() const { return product(extents); }
  long double at(int64_t index) const { return element.decode(&bytes[index * element.size]); }
  void set(int64_t index, long double value) {
    element.encode(value, &bytes[index * element.size]);
  }
  /// The same elements, laid out as `tensor` says.
  HostTensor laidOutAs(const Tensor &tensor) const;

  std::vector<std::byte> bytes;
};

} // namespace conv
