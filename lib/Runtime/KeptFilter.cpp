#include "conv/Runtime/KeptFilter.h"

#include "conv/Runtime/Device.h"

#include <mutex>

namespace conv {

std::byte *KeptFilter::memoryFor(uint64_t code, int64_t bytes, Device &device, void *stream,
                                 const std::function<void(std::byte *)> &prepare) {
  if (std::shared_lock lock(guard); memories.contains(code))
    return memories.at(code).get();
  if (device.isCapturing(stream))
    return nullptr;
  std::scoped_lock lock(guard);
  if (!memories.contains(code)) {
    Allocation memory = device.allocate(bytes);
    prepare(memory.get());
    device.synchronize(stream);
    memories.emplace(code, std::move(memory));
    total += bytes;
  }
  return memories.at(code).get();
}

int64_t KeptFilter::bytes() const {
  std::shared_lock lock(guard);
  return total;
}

} // namespace conv
