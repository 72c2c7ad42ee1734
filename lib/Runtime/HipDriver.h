// The part of HIP that the runtime uses, declared here so that building needs no ROCm.
#pragma once

#include "Entry.h"

#include <array>
#include <cstddef>

namespace conv::hip {

/// A module, function, stream or event.
using Handle = void *;

constexpr int kMultiprocessorCount = 63, kToDevice = 1, kToHost = 2;
constexpr int kOutOfMemory = 2, kNoDevice = 100;
/// The stream that stands for another on each thread, and the capture mode that forbids no call.
constexpr size_t kStreamPerThread = 2;
constexpr int kRelaxedCapture = 2;
/// The marks in the list that gives a launch its arguments as one block.
constexpr size_t kArgumentBlock = 1, kArgumentBytes = 2, kEndOfList = 3;

/// hipDeviceProp_t as HIP 5 has it. Later versions keep that layout under the same symbol.
struct Properties {
  static constexpr size_t kBytes = 792, kArchitectureOffset = 396;
  alignas(8) std::array<char, kBytes> bytes{};
};

struct Library {
  static void *find(const char *symbol);
  /// Null if it is not there.
  static void *search(const char *symbol);
  /// Throws unless `result` is success.
  static void check(int result, const char *symbol);
};
template <class... Arguments> using Entry = conv::Entry<Library, Arguments...>;

struct Driver {
  /// Throws if there is no library, or no device.
  static const Driver &get();

  Entry<int *> countDevices{"hipGetDeviceCount"};
  Entry<int *> getDevice{"hipGetDevice"};
  Entry<int> setDevice{"hipSetDevice"};
  Entry<Properties *, int> getProperties{"hipGetDeviceProperties"};
  Entry<int *, int, int> getAttribute{"hipDeviceGetAttribute"};

  Entry<size_t *, size_t *> getMemory{"hipMemGetInfo"};
  Entry<void **, size_t> allocate{"hipMalloc"};
  Entry<void *> free{"hipFree"};
  Entry<void *, const void *, size_t, int> copy{"hipMemcpy"};

  Entry<Handle *, const void *> loadModule{"hipModuleLoadData"};
  Entry<Handle> unloadModule{"hipModuleUnload"};
  Entry<Handle *, Handle, const char *> getFunction{"hipModuleGetFunction"};
  /// Function, workgroups and their extents along three axes, shared bytes, stream, no list of
  /// arguments, and the list with their block.
  Entry<Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle,
        void **, void **>
      launch{"hipModuleLaunchKernel"};
  Entry<Handle> synchronizeStream{"hipStreamSynchronize"};
  /// Stream, its status, and the number of its capture.
  Entry<Handle, int *, unsigned long long *> getCapture{"hipStreamGetCaptureInfo"};

  Entry<Handle *> createEvent{"hipEventCreate"};
  Entry<Handle> destroyEvent{"hipEventDestroy"};
  Entry<Handle, Handle> recordEvent{"hipEventRecord"};
  Entry<Handle> synchronizeEvent{"hipEventSynchronize"};
  Entry<float *, Handle, Handle> elapsedMs{"hipEventElapsedTime"};
};

/// Only our simulator has this: the microseconds that its counts amount to so far.
constexpr const char *kSimulatedClock = "hipSimGetTime";

/// Looked up only once a stream is captured, since HIP has it from 5.2 on.
struct CaptureModes {
  Entry<int *> exchange{"hipThreadExchangeStreamCaptureMode"};
};

} // namespace conv::hip
