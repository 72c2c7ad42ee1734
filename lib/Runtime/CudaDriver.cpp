#include "CudaDriver.h"

#include "Backends.h"

#include <dlfcn.h>

namespace conv::cuda {

void *Library::find(const char *symbol) {
  static void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    throw Error(Status::NotInitialized, "there is no NVIDIA driver: libcuda.so.1 does not load");
  void *entry = dlsym(library, symbol);
  if (!entry)
    throw UnservedCard(Status::NotInitialized, "the NVIDIA driver lacks ", symbol,
                       "; it must support CUDA 12.0 or later");
  return entry;
}

void Library::check(int result, const char *symbol) {
  if (result == 0)
    return;
  constexpr int kOutOfMemory = 2;
  const char *message = nullptr;
  Entry<int, const char **>{"cuGetErrorString"}.unchecked(result, &message);
  throw Error(result == kOutOfMemory ? Status::AllocFailed : Status::InternalError, symbol,
              " failed: ", message ? message : "unknown error", " (", result, ")");
}

const Driver &Driver::get() {
  static const Driver driver = [] {
    Driver loaded;
    loaded.init(0);
    return loaded;
  }();
  return driver;
}

} // namespace conv::cuda
