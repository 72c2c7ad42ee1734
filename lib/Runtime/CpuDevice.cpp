#include "Backends.h"
#include "conv/Problem/Error.h"
#include "conv/Runtime/ThreadPool.h"

#include <cerrno>
#include <chrono>
#include <cstring>
#include <map>
#include <sys/mman.h>

namespace conv {
namespace {

struct alignas(64) CacheLine {
  std::byte bytes[64];
};

Allocation mapPages(size_t bytes) {
  bytes = std::max<size_t>(bytes, 1);
  void *pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED)
    throw Error(Status::AllocFailed, "cannot allocate ", bytes, " bytes: ", std::strerror(errno));
  return {static_cast<std::byte *>(pages), [bytes](std::byte *start) { munmap(start, bytes); }};
}

class CpuExecutable final : public LoadedExecutable {
public:
  CpuExecutable(Executable compiled, Device &device)
      : LoadedExecutable(std::move(compiled), device), code(mapPages(executable.binary.size())) {
    const std::string &binary = executable.binary;
    std::ranges::copy(binary, reinterpret_cast<char *>(code.get()));
    if (mprotect(code.get(), binary.size(), PROT_READ | PROT_EXEC) != 0)
      throw Error(Status::InternalError, "cannot make code executable: ", std::strerror(errno));
  }

private:
  void launch(size_t index, void **buffers, int64_t turn, void * /*stream*/,
              const SizeValues &valueOf) const override {
    const Launch &launch = executable.launches[index];
    auto *kernel = reinterpret_cast<void (*)(void **, int64_t, void *, int64_t)>(
        code.get() + launch.entryOffset);
    auto runBlock = [&](int64_t block) {
      thread_local std::vector<CacheLine> local;
      local.resize(std::max<size_t>(local.size(), ceilDiv(launch.localBytes, sizeof(CacheLine))));
      kernel(buffers, block, local.data(), turn);
    };
    // By reference, or the std::function would allocate.
    parallelFor(valueOf(launch.blocks), std::ref(runBlock));
  }

  Allocation allocateScratch(void * /*stream*/) const override {
    return mapPages(executable.scratchBytes);
  }

  Allocation code;
};

class CpuDevice final : public Device {
public:
  explicit CpuDevice(std::string_view target) { described = Target::parse(target); }

  int64_t freeBytes() const override { return described.maxAllocation; }
  Allocation allocate(int64_t bytes) override { return mapPages(bytes); }
  void copyIn(void *device, const void *host, size_t bytes) override {
    std::memcpy(device, host, bytes);
  }
  void copyOut(void *host, const void *device, size_t bytes) override {
    std::memcpy(host, device, bytes);
  }
  void synchronize(void * /*stream*/) override {}

  double timeUs(const std::function<void()> &work) override {
    auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
        .count();
  }

  std::unique_ptr<LoadedExecutable> load(Executable executable) override {
    if (Target::parse(executable.target).isGpu())
      refuse("the executable is for ", executable.target, ", not for the cpu");
    for (const std::string &feature : executable.features)
      if (std::ranges::count(Target::parse("cpu").features, feature) == 0)
        refuse("the executable needs ", feature, ", which this processor lacks");
    return std::make_unique<CpuExecutable>(std::move(executable), *this);
  }
};

} // namespace

std::shared_ptr<Device> openCpuDevice(std::string_view target) {
  return std::make_shared<CpuDevice>(target);
}

} // namespace conv
