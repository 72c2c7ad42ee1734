// What the runtime's handles hold, and how the C API turns exceptions into statuses.
#pragma once

#include "conv-c/Runtime.h"
#include "conv/Problem/Log.h"
#include "conv/Runtime/BoundCalls.h"
#include "conv/Runtime/Variants.h"

#include <mutex>

namespace conv {
class Dispatcher;
} // namespace conv

struct ConvDevice {
  std::shared_ptr<conv::Device> device;
  std::shared_ptr<conv::BoundCode> boundCode = std::make_shared<conv::BoundCode>(device);
  /// Made on first use, by the part of the API that can compile.
  mutable std::once_flag hasDispatcher;
  mutable std::shared_ptr<conv::Dispatcher> dispatcher;
};

struct ConvExecutable {
  /// First, so that it outlives the code that is loaded on it.
  std::shared_ptr<conv::Device> device;
  std::unique_ptr<conv::LoadedExecutable> loaded;
  /// In the place of `loaded`, if it takes sizes; and the sizes that it was compiled from, if any.
  std::unique_ptr<conv::Variants> variants;
  conv::Extents sample;

  const conv::LoadedExecutable &codeFor(std::span<const int64_t> sizes) const;
};

namespace conv {

/// Records the exception in flight for convGetLastError, and returns its status.
ConvStatus noteFailure() noexcept;

template <class Work>
ConvStatus guarded(const Work &work, const char *function = __builtin_FUNCTION()) noexcept {
  try {
    if (Environment::get().logsCalls)
      writeLog("call", function);
    work();
    return ConvStatusSuccess;
  } catch (...) {
    return noteFailure();
  }
}

/// Generated code can only stop on a failure, so the log has to give the cause.
inline ConvStatus logged(ConvStatus status) {
  if (status != ConvStatusSuccess)
    logAt(LogLevel::Error, convGetLastError());
  return status;
}

template <class T> T *nonNull(T *pointer, const char *name) {
  if (!pointer)
    refuse("the argument '", name, "' is null");
  return pointer;
}

inline int64_t workspaceOf(const LoadedExecutable &code, std::span<const int64_t> sizes) {
  return SizeValues(sizes)(code.executable.workspaceBytes);
}

void load(const ConvDevice *device, Executable compiled, ConvExecutable **executable);
void run(const LoadedExecutable &code, void *const *buffers, size_t count, void *workspace,
         int64_t workspaceBytes, void *stream, const CallValues &values = {});

} // namespace conv
