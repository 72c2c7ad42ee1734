// Where executables run. Nothing here depends on LLVM, and GPU drivers are opened at run time.
#pragma once

#include "conv/Problem/Target.h"
#include "conv/Runtime/Executable.h"
#include "conv/Runtime/Footprint.h"
#include "conv/Runtime/KeptFilter.h"

#include <functional>
#include <memory>
#include <span>

namespace conv {

/// Device memory. It must not outlive its device.
using Allocation = std::unique_ptr<std::byte, std::function<void(std::byte *)>>;

class Device;

/// An executable that is ready to run. It must not outlive its device.
class LoadedExecutable {
public:
  LoadedExecutable(Executable compiled, Device &device);
  virtual ~LoadedExecutable() = default;

  /// Checks the pointers, each to element zero of its parameter, and queues the launches on
  /// `stream`. On the CPU it returns when they are done.
  void run(std::span<void *const> parameters, void *workspace, void *stream,
           const CallValues &values = {}) const;
  /// The same without the checks and the log, for calls that are not the user's.
  void launchAll(std::span<void *const> parameters, void *workspace, void *stream,
                 const CallValues &values = {}) const;

  const Executable executable;

protected:
  /// `buffers` holds those that the launch asks for, in its order, and then its arguments.
  virtual void launch(size_t index, void **buffers, int64_t turn, void *stream,
                      const SizeValues &valueOf) const = 0;
  /// Scratch for the work that is queued on `stream` while the allocation lives.
  virtual Allocation allocateScratch(void *stream) const = 0;

private:
  void checkBuffers(std::span<void *const> parameters, void *workspace,
                    std::span<const Footprint> footprints) const;

  Device &device;
  /// No other loaded code ever has it.
  const uint64_t number;
  /// For an executable that is tied to one filter.
  mutable KeptFilter ownFilter;
  /// Of each parameter, and then of the workspace, unless they depend on the call.
  std::vector<Footprint> exactFootprints;
};

class Device {
public:
  /// Opens the device that runs code for `target`. "cuda" means an NVIDIA card's own target. An
  /// empty name means the GPU, if there is one, and else the CPU.
  static std::shared_ptr<Device> open(std::string_view target, int ordinal = 0);
  virtual ~Device() = default;

  /// What code is compiled for: the requested instruction set, and this device's figures.
  const Target &target() const { return described; }

  virtual int64_t freeBytes() const = 0;
  /// The memory is aligned to 256 bytes.
  virtual Allocation allocate(int64_t bytes) = 0;
  virtual void copyIn(void *device, const void *host, size_t bytes) = 0;
  /// Waits for the default stream first.
  virtual void copyOut(void *host, const void *device, size_t bytes) = 0;
  virtual void synchronize(void *stream) = 0;
  /// Whether the work that is queued on `stream` goes into a graph.
  virtual bool isCapturing(void * /*stream*/) const { return false; }
  /// The device's time for what `work` queues on the default stream.
  virtual double timeUs(const std::function<void()> &work) = 0;
  /// Says that `assemble` will follow, so that what it needs can load meanwhile.
  virtual void expectCode() {}
  /// Does the slow part of loading, and keeps its outcome in the executable.
  virtual void assemble(Executable & /*executable*/) {}
  virtual std::unique_ptr<LoadedExecutable> load(Executable executable) = 0;

protected:
  Target described;
};

} // namespace conv
