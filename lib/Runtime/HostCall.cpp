#include "conv/Runtime/HostCall.h"

#include "conv/Problem/Error.h"

#include <map>
#include <mutex>

namespace conv {

/// The value that `make` gave first for `key`. It is never destroyed, since at exit the GPU's
/// driver may be gone.
template <class Key, class Make> static auto &kept(const Key &key, const Make &make) {
  static std::mutex guard;
  static auto &values = *new std::map<Key, decltype(make())>;
  if (std::scoped_lock lock(guard); values.contains(key))
    return *values.at(key);
  auto value = make();
  std::scoped_lock lock(guard);
  return *values.try_emplace(key, std::move(value)).first->second;
}

Device &sharedDevice(const std::string &target) {
  return kept(target, [&] { return Device::open(target); });
}

static void runThroughCopies(const LoadedExecutable &code, Device &device,
                             std::span<void *const> buffers) {
  const Executable &executable = code.executable;
  auto spanOf = [&](size_t place, void *start) {
    const Tensor &tensor = executable.parameters[place];
    int64_t size = bytesOf(tensor.type);
    Interval reach = tensor.reach() * size;
    return std::span(static_cast<std::byte *>(start) + reach.low,
                     tensor.elements() > 0 ? reach.high - reach.low + size : 0);
  };
  std::vector<Allocation> copies;
  std::vector<void *> addresses;
  for (size_t place = 0; place < buffers.size(); ++place) {
    std::span<std::byte> host = spanOf(place, buffers[place]);
    uintptr_t skew = reinterpret_cast<uintptr_t>(host.data()) % kFullAlignment;
    std::byte *copy = copies.emplace_back(device.allocate(skew + host.size())).get() + skew;
    device.copyIn(copy, host.data(), host.size());
    addresses.push_back(copy + (static_cast<std::byte *>(buffers[place]) - host.data()));
  }
  Allocation workspace = device.allocate(executable.workspaceBytes);
  code.run(addresses, workspace.get(), nullptr);
  for (size_t place : executable.results) {
    std::span<std::byte> host = spanOf(place, buffers[place]);
    device.copyOut(host.data(), spanOf(place, addresses[place]).data(), host.size());
  }
}

/// Fresh pages can cost as much as the convolution, so each thread keeps a workspace.
static void runInPlace(const LoadedExecutable &code, Device &device,
                       std::span<void *const> buffers) {
  constexpr int64_t kMostKeptBytes = 256 << 20;
  thread_local Allocation workspace;
  thread_local int64_t keptBytes = 0;
  int64_t bytes = code.executable.workspaceBytes;
  if (bytes > kMostKeptBytes)
    return code.run(buffers, device.allocate(bytes).get(), nullptr);
  if (bytes > keptBytes) {
    workspace = device.allocate(bytes);
    keptBytes = bytes;
  }
  code.run(buffers, workspace.get(), nullptr);
}

const LoadedExecutable &sharedCode(const Extents &key, const std::function<Executable()> &make) {
  return kept(key, [&] {
    Executable executable = make();
    Device &device = sharedDevice(executable.target);
    return device.load(std::move(executable));
  });
}

void callOnHostMemory(const LoadedExecutable &code, std::span<void *const> buffers) {
  const Executable &executable = code.executable;
  if (buffers.size() != executable.parameters.size())
    refuse("the executable takes ", executable.parameters.size(), " buffers, not ", buffers.size());
  Device &device = sharedDevice(executable.target);
  (device.target().isGpu() ? runThroughCopies : runInPlace)(code, device, buffers);
}

} // namespace conv
