// A tensor in host memory, laid out exactly as the device will see it.
#pragma once

#include "conv/Problem/Elements.h"
#include "conv/Runtime/Device.h"

#include <cstring>

namespace conv {

class HostTensor {
public:
  /// Leaves `guardBytes` free at each end, and aligns element zero no better than `tensor` says.
  explicit HostTensor(Tensor tensor, int64_t guardBytes = 0);
  static int64_t bytesFor(const Tensor &tensor);

  int64_t offsetOf(std::span<const int64_t> index) const;
  double at(int64_t offset) const {
    const std::byte *element = &bytes[origin + offset * size];
    // The reference spends its time here, so it makes no call.
    if (size <= 2)
      return valuesByBits[size == 1 ? read<uint8_t>(element) : read<uint16_t>(element)];
    return tensor.type == ElementType::F32 ? double{read<float>(element)} : read<int32_t>(element);
  }
  void set(int64_t offset, double value) {
    encode(tensor.type, value, &bytes[origin + offset * size]);
  }

  /// The bytes from the lowest element to the highest.
  std::string_view content() const;
  /// Refuses any other number of bytes.
  void setContent(std::string_view given);

  /// Fills all the memory with seeded values, uniform in [-1, 1) or over the range of an i8.
  void randomize(uint64_t seed);
  /// Fills all the memory with NaN, or with an integer that no test's sum reaches.
  void poison();
  /// The elements of the whole memory that hold poison or are not finite.
  int64_t countPoison() const;
  int64_t capacity() const { return std::ssize(bytes) / size; }

  /// Copies the memory to `device`, and returns the address of element zero there.
  void *upload(Device &device);
  void download(Device &device);

  Tensor tensor;
  std::vector<std::byte> bytes;

private:
  template <class T> static T read(const std::byte *element) {
    T value{};
    std::memcpy(&value, element, sizeof value);
    return value;
  }

  int64_t size, origin;
  /// Of a type of one or two bytes.
  std::span<const float> valuesByBits;
  Allocation onDevice;
};

/// Refuses tensors that do not fit `device`, or whose copies do not fit the host.
void checkMemory(const Device &device, const std::vector<Tensor> &tensors, int64_t workspaceBytes);

} // namespace conv
