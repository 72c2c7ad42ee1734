// A host's calls on a device of its choice: in that device's memory, on its stream and workspace.
#pragma once

#include "conv/Runtime/Device.h"

#include <map>
#include <mutex>

namespace conv {

/// The code that such calls have loaded. It stays, since a stream or a graph may yet launch it.
class BoundCode {
public:
  explicit BoundCode(std::shared_ptr<Device> device) : device(std::move(device)) {}

  /// What `make` gave on the first call with this `key`.
  const LoadedExecutable &find(const Extents &key, const std::function<Executable()> &make);

  const std::shared_ptr<Device> device;

private:
  std::mutex guard;
  std::map<Extents, std::unique_ptr<LoadedExecutable>> loaded;
};

struct Binding {
  std::weak_ptr<BoundCode> code;
  void *stream = nullptr;
  void *workspace = nullptr;
  int64_t workspaceBytes = 0;

  /// Refuses a device that has been closed.
  std::shared_ptr<BoundCode> lock() const;
  void run(const LoadedExecutable &loaded, std::span<void *const> buffers) const;
};

/// This thread's. Without one, its calls work in host memory.
std::optional<Binding> &currentBinding();

} // namespace conv
