// What the runtime's handles hold, and how the C API turns exceptions into statuses.
#pragma once

#include "conv-c/Runtime.h"
#include "conv/Problem/Log.h"
#include "conv/Runtime/BoundCalls.h"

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

void load(const ConvDevice *device, Executable compiled, ConvExecutable **executable);
void run(const LoadedExecutable &code, void *const *buffers, size_t count, void *workspace,
         int64_t workspaceBytes, void *stream);

} // namespace conv
