#include "Backends.h"
#include "CudaDriver.h"
#include "conv/Problem/Error.h"
#include "conv/Problem/Processors.h"
#include "conv/Runtime/TensorMapEncoding.h"

#include <bit>
#include <future>
#include <mutex>
#include <thread>

namespace conv {
namespace {

using cuda::Handle;

const cuda::Driver &driver() { return cuda::Driver::get(); }

/// Makes a context current, and leaves the caller's as it was.
class Within {
public:
  explicit Within(Handle context) { driver().pushContext(context); }
  Within(const Within &) = delete;
  Within &operator=(const Within &) = delete;
  ~Within() {
    Handle popped = nullptr;
    popContext(&popped);
  }

private:
  int (*popContext)(Handle *) = driver().popContext.unchecked;
};

struct Contexts {
  int device;
  Handle primary;

  /// Where the work of `stream` runs. A default stream is of the thread's current context.
  Handle of(Handle stream) const {
    Handle own = nullptr;
    if (driver().getStreamContext.unchecked(stream, &own) != 0 || !own || own == primary)
      return primary;
    Within current(own);
    int itsDevice = 0;
    driver().getContextDevice(&itsDevice);
    return itsDevice == device ? own : primary;
  }
};

/// A deleter. Its errors are dropped, since a context that has failed fails every call.
auto releaseWithin(Handle context, const auto &release, auto... more) {
  return [context, &release, more..., &api = driver()](void *resource) {
    Handle popped = nullptr;
    if (api.pushContext.unchecked(context) != 0)
      return;
    release.unchecked(resource, more...);
    api.popContext.unchecked(&popped);
  };
}

cuda::EncodedMap encode(const TensorMap &map, void *buffer, int driverVersion,
                        const SizeValues &valueOf) {
  void *address = static_cast<std::byte *>(buffer) + valueOf(map.offset);
  ConvTensorMap it = encodingOf(map, valueOf);
  cuda::EncodedMap encoded{};
  if (it.isIm2col)
    driver().encodeIm2col(&encoded, it.dataType, it.rank, address, it.extents, it.strides,
                          it.lowerCorner, it.upperCorner, it.box[0], it.box[1], it.steps,
                          it.interleave, it.swizzle, it.l2Promotion, it.oobFill);
  else
    driver().encodeTiled(&encoded, it.dataType, it.rank, address, it.extents, it.strides, it.box,
                         it.steps, it.interleave, it.swizzle, it.l2Promotion, it.oobFill);
  if (it.isSmall && driverVersion <= kLastDriverThatMarksSmallMaps)
    encoded.words[kSmallMapWord] &= ~kSmallMapBit;
  return encoded;
}

/// Calls `work` with options for the driver's compiler, and adds that compiler's log to a failure.
void withJitOptions(size_t kernels, const auto &work) {
  std::array<char, 2048> log{};
  int64_t threads = std::min<int64_t>(kernels, threadCount());
  std::array options{cuda::kJitErrorLog, cuda::kJitErrorLogBytes, cuda::kJitThreads};
  std::array<void *, 3> values{log.data(), std::bit_cast<void *>(log.size() - 1),
                               std::bit_cast<void *>(threads)};
  int version = 0;
  driver().getVersion(&version);
  bool shares = threads > 1 && version >= cuda::kFirstDriverWithJitThreads;
  try {
    work(options.size() - (shares ? 0 : 1), options.data(), values.data());
  } catch (const Error &error) {
    throw Error(error.status, error.what(), ": ", log.data());
  }
}

struct Multiprocessors {
  int64_t count, sharedBytesEach;
};

/// A launch that overlaps the one before it piles its blocks onto the multiprocessors that come
/// free first, and a small grid then takes up to twice as long. So each block claims shared memory
/// until no more than an even share of them fits.
int64_t sharedBytesToSpread(const Launch &launch, int64_t blocks, int resident,
                            Multiprocessors units) {
  int64_t share = ceilDiv(blocks, units.count);
  // The driver adds a KiB of its own to each block.
  constexpr int64_t kSlack = 896;
  return share < resident
             ? std::max(launch.localBytes, units.sharedBytesEach / (share + 1) - kSlack)
             : launch.localBytes;
}

class CudaExecutable final : public LoadedExecutable {
public:
  CudaExecutable(Executable compiled, Device &device, Contexts contexts, Multiprocessors units)
      : LoadedExecutable(std::move(compiled), device), contexts(contexts), units(units),
        overlapsLaunches(Target::parse(executable.target).overlapsLaunches()) {
    if (executable.launches.empty())
      return;
    Within current(contexts.primary);
    driver().getVersion(&driverVersion);
    loadModule();
    for (const Launch &launch : executable.launches) {
      Kernel &kernel = kernels.emplace_back();
      driver().getFunction(&kernel.function, module.get(), launch.kernel.c_str());
      kernel.claim(launch.localBytes);
      // Copies and sums gain more by starting beside the kernel before them.
      if (!overlapsLaunches || !launch.multiplies)
        continue;
      driver().residentBlocks(&kernel.resident, kernel.function, static_cast<int>(launch.threads),
                              launch.localBytes);
      int64_t fewest = launch.blocks.isConstant() ? launch.blocks.typical() : 1;
      kernel.claim(sharedBytesToSpread(launch, fewest, kernel.resident, units));
    }
  }

private:
  struct Kernel {
    Handle function = nullptr;
    /// The same, for the contexts that the caller has made.
    mutable Handle portable = nullptr;
    /// The most that a launch asks for.
    int64_t sharedBytes = 0;
    /// The blocks that fit a multiprocessor, if they are to be spread.
    int resident = 0;

    void claim(int64_t bytes) {
      sharedBytes = bytes;
      driver().setFunctionAttribute(function, cuda::kMaxDynamicSharedBytes,
                                    static_cast<int>(bytes));
    }
  };

  void loadModule() {
    Handle loaded = nullptr;
    // Another card or an older driver refuses the assembled code, and compiles the PTX instead.
    image = executable.assembled.c_str();
    if (executable.assembled.empty() ||
        driver().loadModule.unchecked(&loaded, image, 0, nullptr, nullptr) != 0) {
      image = executable.binary.c_str();
      withJitOptions(executable.launches.size(),
                     [&](auto... options) { driver().loadModule(&loaded, image, options...); });
    }
    module = {loaded, releaseWithin(contexts.primary, driver().unloadModule)};
  }

  void loadLibrary() const {
    Handle loaded = nullptr;
    driver().loadLibrary(&loaded, image, nullptr, nullptr, 0, nullptr, nullptr, 0);
    library = {loaded, driver().unloadLibrary.unchecked};
    for (size_t index = 0; index < kernels.size(); ++index) {
      const Kernel &kernel = kernels[index];
      driver().getKernel(&kernel.portable, loaded, executable.launches[index].kernel.c_str());
      driver().setKernelAttribute(cuda::kMaxDynamicSharedBytes,
                                  static_cast<int>(kernel.sharedBytes), kernel.portable,
                                  contexts.device);
    }
  }

  Handle kernelIn(Handle context, size_t index) const {
    if (context == contexts.primary)
      return kernels[index].function;
    std::call_once(hasLibrary, [&] { loadLibrary(); });
    return kernels[index].portable;
  }

  Allocation allocateScratch(void *stream) const override {
    Within current(contexts.of(stream));
    void *start = nullptr;
    driver().allocateInOrder(&start, executable.scratchBytes, stream);
    // Two words of captures fit a std::function without an allocation.
    return {static_cast<std::byte *>(start), [this, stream](std::byte *scratch) {
              releaseWithin(contexts.of(stream), driver().freeInOrder, stream)(scratch);
            }};
  }

  void launch(size_t index, void **buffers, int64_t turn, void *stream,
              const SizeValues &valueOf) const override {
    const Launch &launch = executable.launches[index];
    Handle context = contexts.of(stream);
    Within current(context);
    std::array<cuda::EncodedMap, 4> maps;
    std::array<void *, maps.size() + kMostLaunchBuffers + 1 + kMostLaunchArguments> arguments;
    size_t count = 0;
    for (const TensorMap &map : launch.maps) {
      maps.at(count) = encode(map, buffers[map.buffer], driverVersion, valueOf);
      arguments.at(count) = &maps.at(count);
      ++count;
    }
    for (size_t i = 0; i < launch.buffers.size(); ++i)
      arguments.at(count++) = static_cast<void *>(&buffers[i]);
    arguments.at(count++) = &turn;
    for (size_t i = 0; i < launch.arguments.size(); ++i)
      arguments.at(count++) = static_cast<void *>(&buffers[launch.buffers.size() + i]);
    int64_t blocks = valueOf(launch.blocks);
    int64_t sharedBytes = sharedBytesToSpread(launch, blocks, kernels[index].resident, units);

    cuda::LaunchAttribute overlap{cuda::kProgrammaticStreamSerialization, {1}};
    cuda::LaunchConfig config{{static_cast<unsigned>(blocks), 1, 1},
                              {static_cast<unsigned>(launch.threads), 1, 1},
                              static_cast<unsigned>(sharedBytes),
                              stream,
                              &overlap,
                              overlapsLaunches ? 1U : 0U};
    driver().launch(&config, kernelIn(context, index), arguments.data(), nullptr);
  }

  Contexts contexts;
  Multiprocessors units;
  bool overlapsLaunches;
  int driverVersion = 0;
  const char *image = nullptr;
  OwnedHandle module;
  mutable std::once_flag hasLibrary;
  mutable OwnedHandle library;
  std::vector<Kernel> kernels;
};

class CudaDevice final : public Device {
public:
  CudaDevice(std::string_view target, int ordinal) {
    driver().getDevice(&device, ordinal);
    generation = attribute(cuda::CapabilityMajor) * 10 + attribute(cuda::CapabilityMinor);
    described = target.empty() ? Target::newestFor(generation) : Target::parse(target);
    checkRuns(described);
    described.computeUnits = attribute(cuda::MultiprocessorCount);

    Handle retained = nullptr;
    driver().retainContext(&retained, device);
    context = {retained, [device = device, &api = driver()](void *) {
                 api.releaseContext.unchecked(device);
               }};
    described.maxAllocation = memory().total;
  }

  int64_t freeBytes() const override { return memory().free; }

  Allocation allocate(int64_t bytes) override {
    Handle home = contexts().of(nullptr);
    Within current(home);
    void *start = nullptr;
    try {
      driver().allocate(&start, std::max<int64_t>(bytes, 1));
    } catch (const Error &error) {
      throw Error(error.status, "cannot allocate ", bytes, " bytes: ", error.what());
    }
    return {static_cast<std::byte *>(start), releaseWithin(home, driver().free)};
  }

  void copyIn(void *device, const void *host, size_t bytes) override {
    Within current(contexts().of(nullptr));
    driver().copyIn(device, host, bytes);
  }

  void copyOut(void *host, const void *device, size_t bytes) override {
    Within current(contexts().of(nullptr));
    driver().copyOut(host, device, bytes);
  }

  void synchronize(void *stream) override {
    Within current(contexts().of(stream));
    driver().synchronizeStream(stream);
  }

  bool isCapturing(void *stream) const override {
    int status = 0;
    return stream && driver().isCapturing.unchecked(stream, &status) == 0 && status != 0;
  }

  double timeUs(const std::function<void()> &work) override {
    Within current(contexts().of(nullptr));
    // A small kernel ends sooner than the host can launch the next, so the host gets a head start.
    auto pause = [](void *) { std::this_thread::sleep_for(std::chrono::milliseconds(1)); };
    driver().launchOnHost(nullptr, pause, nullptr);
    return timeBetweenEvents(driver(), [&] { return recordEvent(); }, work);
  }

  void assemble(Executable &executable) override {
    // Its thread must not be left running when the process exits.
    expectCode();
    waking.wait();
    // The driver gives out machine code only from its linker, which ignores `setmaxnreg`. The sums
    // would then spill, and the kernel take ten times as long.
    if (executable.launches.empty() ||
        std::ranges::any_of(executable.launches, &Launch::movesRegisters))
      return;
    executable.assembled = machineCodeOf(executable.binary, executable.launches.size());
  }

  // The driver's compiler takes several milliseconds to start, which can pass while ours works.
  void expectCode() override {
    std::call_once(hasWokenCompiler, [&] {
      waking = std::async(std::launch::async | std::launch::deferred, [this] {
        machineCodeOf(concat(".version ", described.ptxVersion / 10, '.', described.ptxVersion % 10,
                             "\n.target ", described.name,
                             "\n.address_size 64\n.visible .entry idle() { ret; }\n"),
                      1);
      });
    });
  }

  std::unique_ptr<LoadedExecutable> load(Executable executable) override {
    checkRuns(Target::parse(executable.target));
    Multiprocessors units{attribute(cuda::MultiprocessorCount),
                          attribute(cuda::SharedBytesPerMultiprocessor)};
    return std::make_unique<CudaExecutable>(std::move(executable), *this, contexts(), units);
  }

private:
  struct Memory {
    int64_t free, total;
  };

  std::string machineCodeOf(const std::string &ptx, size_t kernels) const {
    std::string assembled;
    Within current(context.get());
    withJitOptions(kernels, [&](auto... options) {
      Handle link = nullptr;
      driver().createLink(options..., &link);
      OwnedHandle owned{link, driver().destroyLink.unchecked};
      driver().addToLink(link, cuda::kJitInputPtx, ptx.c_str(), ptx.size() + 1, "kernels", 0,
                         nullptr, nullptr);
      void *code = nullptr;
      size_t bytes = 0;
      driver().completeLink(link, &code, &bytes);
      assembled.assign(static_cast<const char *>(code), bytes);
    });
    return assembled;
  }

  Contexts contexts() const { return {device, context.get()}; }

  Memory memory() const {
    Within current(context.get());
    size_t free = 0, total = 0;
    driver().getMemory(&free, &total);
    return {static_cast<int64_t>(free), static_cast<int64_t>(total)};
  }

  int attribute(cuda::DeviceAttribute which) const {
    int value = 0;
    driver().getAttribute(&value, which, device);
    return value;
  }

  void checkRuns(const Target &target) const {
    if (!target.runsOn(generation))
      refuse("code for ", target.name, " cannot run on this sm_", generation, " card");
  }

  OwnedHandle recordEvent() {
    Handle event = nullptr;
    driver().createEvent(&event, 0);
    OwnedHandle owned{event, releaseWithin(contexts().of(nullptr), driver().destroyEvent)};
    driver().recordEvent(event, nullptr);
    return owned;
  }

  int device = 0;
  int generation = 0;
  OwnedHandle context;
  std::once_flag hasWokenCompiler;
  /// Last, so that it ends before the context does.
  std::shared_future<void> waking;
};

} // namespace

bool hasCudaDevice() {
  try {
    cuda::Entry<unsigned>{"cuInit"}(0);
    return true;
  } catch (const Error &) {
    return false;
  }
}

std::shared_ptr<Device> openCudaDevice(std::string_view target, int ordinal) {
  return std::make_shared<CudaDevice>(target, ordinal);
}

} // namespace conv
