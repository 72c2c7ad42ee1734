// What the C API's handles hold, and how its functions turn exceptions into statuses.
#pragma once

#include "conv-c/Conv.h"
#include "conv/JIT/Compiler.h"
#include "conv/Runtime/Device.h"

struct ConvDevice {
  std::shared_ptr<conv::Device> device;
};

struct ConvProblem {
  conv::Call call;
};

struct ConvOptions {
  conv::Math math = conv::Math::Strict;
  conv::Preferences preferences;
};

struct ConvExecutable {
  /// First, so that it outlives the code that is loaded on it.
  std::shared_ptr<conv::Device> device;
  std::unique_ptr<conv::LoadedExecutable> loaded;
};

namespace conv {

/// Records the exception in flight for convGetLastError, and returns its status.
ConvStatus noteFailure() noexcept;

template <class Work> ConvStatus guarded(const Work &work) noexcept {
  try {
    work();
    return ConvStatusSuccess;
  } catch (...) {
    return noteFailure();
  }
}

template <class T> T *nonNull(T *pointer, const char *name) {
  if (!pointer)
    refuse("the argument '", name, "' is null");
  return pointer;
}

} // namespace conv
