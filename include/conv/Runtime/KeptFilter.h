// What executables have made of one constant filter.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <shared_mutex>

namespace conv {

class Device;

/// Any number of threads may share one. It must not outlive its device.
class KeptFilter {
public:
  /// The memory that is kept for the loaded code numbered `code`. The first time, `prepare` fills
  /// it on `stream`, and this waits, so that any stream may read it. While `stream` is being
  /// captured nothing new can be kept, and the answer is then null.
  std::byte *memoryFor(uint64_t code, int64_t bytes, Device &device, void *stream,
                       const std::function<void(std::byte *)> &prepare);
  int64_t bytes() const;

private:
  mutable std::shared_mutex guard;
  std::map<uint64_t, std::shared_ptr<std::byte>> memories;
  int64_t total = 0;
};

} // namespace conv
