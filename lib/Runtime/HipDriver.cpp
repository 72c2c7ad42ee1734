#include "HipDriver.h"

#include "conv/Problem/Error.h"

#include <dlfcn.h>

namespace conv::hip {

/// The version that the process has already comes first, since its streams and memory are the
/// caller's.
static void *openLibrary() {
  for (int onlyIfLoaded : {RTLD_NOLOAD, 0})
    for (const char *name : {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"})
      if (void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL | onlyIfLoaded))
        return library;
  return nullptr;
}

void *Library::search(const char *symbol) {
  static void *library = openLibrary();
  if (!library)
    throw Error(Status::NotInitialized,
                "there is no HIP runtime: libamdhip64 5, 6 or 7 does not load");
  return dlsym(library, symbol);
}

void *Library::find(const char *symbol) {
  void *entry = search(symbol);
  if (!entry)
    throw Error(Status::NotInitialized, "the HIP runtime lacks ", symbol);
  return entry;
}

void Library::check(int result, const char *symbol) {
  if (result == 0)
    return;
  if (result == kNoDevice)
    throw Error(Status::NotInitialized, "there is no AMD GPU: HIP loads, but finds no device");
  auto *describe = reinterpret_cast<const char *(*)(int)>(find("hipGetErrorString"));
  throw Error(result == kOutOfMemory ? Status::AllocFailed : Status::InternalError, symbol,
              " failed: ", describe(result), " (", result, ")");
}

const Driver &Driver::get() {
  static const Driver driver = [] {
    Driver loaded;
    int count = 0;
    loaded.countDevices(&count);
    return loaded;
  }();
  return driver;
}

} // namespace conv::hip
