#include "conv/Runtime/HostCall.h"

#include "conv/Problem/Error.h"
#include "conv/Runtime/BoundCalls.h"
#include "conv/Runtime/KeptCode.h"

#include <map>
#include <mutex>

namespace conv {

// Devices and code are not destroyed at exit, since the GPU's driver may be gone by then.
Device &sharedDevice(const std::string &target) {
  if (const std::optional<Binding> &binding = currentBinding())
    return *binding->lock()->device;
  static std::mutex guard;
  static auto &devices = *new std::map<std::string, std::shared_ptr<Device>>;
  std::scoped_lock lock(guard);
  std::shared_ptr<Device> &device = devices[target];
  if (!device)
    device = Device::open(target);
  return *device;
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

std::shared_ptr<const LoadedExecutable> sharedCode(const Extents &key,
                                                   const std::function<Executable()> &make) {
  if (const std::optional<Binding> &binding = currentBinding()) {
    std::shared_ptr<BoundCode> bound = binding->lock();
    return {bound, &bound->find(key, make)};
  }
  static std::mutex guard;
  static auto &kept = *new std::map<Extents, std::shared_ptr<KeptCode>>;
  std::unique_lock lock(guard);
  auto found = kept.find(key);
  std::shared_ptr<KeptCode> code = found != kept.end() ? found->second : nullptr;
  if (!code) {
    lock.unlock();
    Executable executable = make();
    Device &device = sharedDevice(executable.target);
    auto made = std::make_shared<KeptCode>(device.load(std::move(executable)));
    lock.lock();
    code = kept.try_emplace(key, made).first->second;
    dropSurplusCode(kept);
  }
  code->noteUse();
  return {code, code->loaded.get()};
}

void callForHost(const LoadedExecutable &code, std::span<void *const> buffers) {
  if (const std::optional<Binding> &binding = currentBinding())
    return binding->run(code, buffers);
  const Executable &executable = code.executable;
  if (buffers.size() != executable.parameters.size())
    refuse("the executable takes ", executable.parameters.size(), " buffers, not ", buffers.size());
  Device &device = sharedDevice(executable.target);
  (device.target().isGpu() ? runThroughCopies : runInPlace)(code, device, buffers);
}

} // namespace conv
