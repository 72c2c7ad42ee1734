#include "Backends.h"
#include "HipDriver.h"
#include "conv/Problem/Error.h"

#include <bit>
#include <cstring>
#include <map>
#include <mutex>
#include <thread>
#include <unistd.h>

namespace conv {
namespace {

using hip::Handle;

const hip::Driver &hipApi() { return hip::Driver::get(); }

/// Makes a device current, and leaves the caller's as it was.
class OnDevice {
public:
  explicit OnDevice(int ordinal) {
    hipApi().getDevice(&previous);
    hipApi().setDevice(ordinal);
  }
  OnDevice(const OnDevice &) = delete;
  OnDevice &operator=(const OnDevice &) = delete;
  ~OnDevice() { setDevice(previous); }

private:
  int previous = 0;
  int (*setDevice)(int) = hipApi().setDevice.unchecked;
};

/// The number of the capture that `stream` is in, if it is.
std::optional<uint64_t> captureOf(void *stream) {
  int status = 0;
  unsigned long long number = 0;
  if (!stream || hipApi().getCapture.unchecked(stream, &status, &number) != 0 || status == 0)
    return std::nullopt;
  return number;
}

/// An allocation would otherwise spoil the capture.
Allocation allocateDuringCapture(Device &device, int64_t bytes) {
  static const hip::CaptureModes modes;
  int mode = hip::kRelaxedCapture;
  modes.exchange(&mode);
  std::unique_ptr<int, int (*)(int *)> restore(&mode, modes.exchange.unchecked);
  return device.allocate(bytes);
}

double simulatedTimeUs(const std::function<void()> &work) {
  hip::Entry<double *> readClock{hip::kSimulatedClock};
  double start = 0, end = 0;
  readClock(&start);
  work();
  readClock(&end);
  return end - start;
}

class HipExecutable final : public LoadedExecutable {
public:
  HipExecutable(Executable compiled, Device &device, int ordinal)
      : LoadedExecutable(std::move(compiled), device), device(device), ordinal(ordinal) {
    OnDevice current(ordinal);
    for (const Launch &launch : executable.launches) {
      const std::string &code = launch.call.code.empty() ? executable.binary : launch.call.code;
      OwnedHandle &module = modules[code];
      if (Handle loaded = nullptr; !module) {
        hipApi().loadModule(&loaded, code.data());
        module = {loaded, hipApi().unloadModule.unchecked};
      }
      hipApi().getFunction(&functions.emplace_back(), module.get(), launch.kernel.c_str());
    }
  }

private:
  /// Work that runs in order. A graph has its own order, since it may be launched on any stream.
  using Queue = std::tuple<void *, std::thread::id, std::optional<uint64_t>>;

  /// HIP 5 has no dependable allocation in a stream's order. So each queue keeps its scratch, and
  /// one call at a time adds work to it.
  Allocation allocateScratch(void *stream) const override {
    bool isPerThread = std::bit_cast<size_t>(stream) == hip::kStreamPerThread;
    std::optional<uint64_t> capture = captureOf(stream);
    Queue queue{stream, isPerThread ? std::this_thread::get_id() : std::thread::id(), capture};
    std::unique_lock lock(guard);
    Allocation &scratch = scratchOf[queue];
    if (!scratch)
      scratch = capture ? allocateDuringCapture(device, executable.scratchBytes)
                        : device.allocate(executable.scratchBytes);
    return {scratch.get(), [held = lock.release()](std::byte *) { held->unlock(); }};
  }

  void launch(size_t index, void **buffers, int64_t turn, void *stream,
              const SizeValues &valueOf) const override {
    const Launch &launch = executable.launches[index];
    const PrebuiltCall &call = launch.call;
    std::array<void *, kMostLaunchBuffers + 1 + kMostLaunchArguments> block{};
    size_t count = launch.buffers.size(),
           bytes = (count + 1 + launch.arguments.size()) * sizeof(void *);
    std::array<unsigned, 6> shape{static_cast<unsigned>(valueOf(launch.blocks)), 1, 1,
                                  static_cast<unsigned>(launch.threads),         1, 1};
    if (call.code.empty()) {
      *std::copy_n(buffers, count, block.begin()) = std::bit_cast<void *>(turn);
      std::copy_n(buffers + count, launch.arguments.size(), block.begin() + count + 1);
    } else {
      bytes = call.arguments.size();
      std::ranges::copy(call.arguments, reinterpret_cast<char *>(block.data()));
      for (size_t i = 0; i < count; ++i)
        block.at(call.slots[i] / sizeof(void *)) =
            static_cast<std::byte *>(buffers[i]) + call.offsets[i];
      std::ranges::copy(call.shape, shape.begin());
    }
    std::array<void *, 5> list{
        std::bit_cast<void *>(hip::kArgumentBlock), static_cast<void *>(block.data()),
        std::bit_cast<void *>(hip::kArgumentBytes), &bytes, std::bit_cast<void *>(hip::kEndOfList)};
    OnDevice current(ordinal);
    hipApi().launch(functions[index], shape[0], shape[1], shape[2], shape[3], shape[4], shape[5],
                    static_cast<unsigned>(launch.localBytes), stream, nullptr, list.data());
  }

  Device &device;
  int ordinal;
  std::map<std::string_view, OwnedHandle> modules;
  std::vector<Handle> functions;
  mutable std::mutex guard;
  mutable std::map<Queue, Allocation> scratchOf;
};

class HipDevice final : public Device {
public:
  HipDevice(std::string_view target, int ordinal) : ordinal(ordinal) {
    hip::Properties properties;
    hipApi().getProperties(&properties, ordinal);
    try {
      described = Target::parse(&properties.bytes.at(hip::Properties::kArchitectureOffset));
    } catch (const Error &error) {
      throw UnservedCard(error.status, "the AMD card is an ", error.what());
    }
    if (!target.empty())
      checkRuns(Target::parse(target));
    int units = 0;
    hipApi().getAttribute(&units, hip::kMultiprocessorCount, ordinal);
    // On RDNA, HIP counts pairs of compute units.
    described.describeDevice(described.family->waveSize == 32 ? 2 * units : units, memory().back());
    if (hip::Library::search(hip::kSimulatedClock))
      described.features.emplace_back(kSimulated);
  }

  int64_t freeBytes() const override { return memory().front(); }

  Allocation allocate(int64_t bytes) override {
    OnDevice current(ordinal);
    void *start = nullptr;
    hipApi().allocate(&start, std::max<int64_t>(bytes, 1));
    return {static_cast<std::byte *>(start), hipApi().free.unchecked};
  }

  void copyIn(void *device, const void *host, size_t bytes) override {
    OnDevice current(ordinal);
    hipApi().copy(device, host, bytes, hip::kToDevice);
  }

  void copyOut(void *host, const void *device, size_t bytes) override {
    OnDevice current(ordinal);
    hipApi().copy(host, device, bytes, hip::kToHost);
  }

  void synchronize(void *stream) override {
    OnDevice current(ordinal);
    hipApi().synchronizeStream(stream);
  }

  bool isCapturing(void *stream) const override { return captureOf(stream).has_value(); }

  double timeUs(const std::function<void()> &work) override {
    if (described.isSimulated())
      return simulatedTimeUs(work);
    OnDevice current(ordinal);
    auto record = [] {
      Handle event = nullptr;
      hipApi().createEvent(&event);
      OwnedHandle owned{event, hipApi().destroyEvent.unchecked};
      hipApi().recordEvent(event, nullptr);
      return owned;
    };
    return timeBetweenEvents(hipApi(), record, work);
  }

  std::unique_ptr<LoadedExecutable> load(Executable executable) override {
    checkRuns(Target::parse(executable.target));
    return std::make_unique<HipExecutable>(std::move(executable), *this, ordinal);
  }

private:
  /// The free bytes, and all of them.
  std::array<int64_t, 2> memory() const {
    OnDevice current(ordinal);
    size_t free = 0, total = 0;
    hipApi().getMemory(&free, &total);
    return {static_cast<int64_t>(free), static_cast<int64_t>(total)};
  }

  void checkRuns(const Target &target) const {
    bool fixesXnack = target.name.find(":xnack") != std::string::npos;
    if (target.chip() != described.chip() ||
        (fixesXnack && target.hasXnack() != described.hasXnack()))
      refuse("code for ", target.name, " cannot run on this ", described.name, " card");
  }

  int ordinal;
};

} // namespace

bool hasHipDevice() {
  try {
    // The library is slow to load, and of no use without the kernel's driver.
    return access("/dev/kfd", F_OK) == 0 && hipApi().launch.unchecked != nullptr;
  } catch (const Error &) {
    return false;
  }
}

std::shared_ptr<Device> openHipDevice(std::string_view target, int ordinal) {
  return std::make_shared<HipDevice>(target, ordinal);
}

} // namespace conv
