// The part of the CUDA driver API that the runtime uses, declared here so that building needs no
// toolkit.
#pragma once

#include "Entry.h"

#include <array>
#include <cstddef>
#include <cstdint>

namespace conv::cuda {

/// A context, module, function, stream or event.
using Handle = void *;

enum DeviceAttribute : uint8_t {
  MultiprocessorCount = 16,
  CapabilityMajor = 75,
  CapabilityMinor = 76,
  SharedBytesPerMultiprocessor = 81
};
constexpr int kMaxDynamicSharedBytes = 8;
constexpr int kJitErrorLog = 5, kJitErrorLogBytes = 6, kJitInputPtx = 1;
/// The threads among which the compiler shares a module's kernels, and the first driver that has
/// it.
constexpr int kJitThreads = 34, kFirstDriverWithJitThreads = 13000;
constexpr int kProgrammaticStreamSerialization = 6;

struct LaunchAttribute {
  int id;
  alignas(8) std::array<int, 16> value;
};

struct LaunchConfig {
  std::array<unsigned, 3> grid, block;
  unsigned sharedBytes;
  Handle stream;
  LaunchAttribute *attributes;
  unsigned attributeCount;
};

struct alignas(64) EncodedMap {
  std::array<uint64_t, 16> words;
};

struct Library {
  static void *find(const char *symbol);
  /// Throws unless `result` is success.
  static void check(int result, const char *symbol);
};
template <class... Arguments> using Entry = conv::Entry<Library, Arguments...>;

struct Driver {
  /// Throws if there is no driver, or no device.
  static const Driver &get();

  Entry<unsigned> init{"cuInit"};
  Entry<int *, int> getDevice{"cuDeviceGet"};
  Entry<int *, int, int> getAttribute{"cuDeviceGetAttribute"};
  Entry<Handle *, int> retainContext{"cuDevicePrimaryCtxRetain"};
  Entry<int> releaseContext{"cuDevicePrimaryCtxRelease_v2"};
  Entry<Handle> pushContext{"cuCtxPushCurrent_v2"};
  Entry<Handle *> popContext{"cuCtxPopCurrent_v2"};
  Entry<int *> getContextDevice{"cuCtxGetDevice"};
  Entry<Handle, Handle *> getStreamContext{"cuStreamGetCtx"};
  Entry<Handle, int *> isCapturing{"cuStreamIsCapturing"};

  Entry<size_t *, size_t *> getMemory{"cuMemGetInfo_v2"};
  Entry<void **, size_t> allocate{"cuMemAlloc_v2"};
  Entry<void *> free{"cuMemFree_v2"};
  Entry<void **, size_t, Handle> allocateInOrder{"cuMemAllocAsync"};
  Entry<void *, Handle> freeInOrder{"cuMemFreeAsync"};
  Entry<void *, const void *, size_t> copyIn{"cuMemcpyHtoD_v2"};
  Entry<void *, const void *, size_t> copyOut{"cuMemcpyDtoH_v2"};

  Entry<unsigned, int *, void **, Handle *> createLink{"cuLinkCreate_v2"};
  /// Link, kind of input, its bytes and their count, its name; no options.
  Entry<Handle, int, const void *, size_t, const char *, unsigned, int *, void **> addToLink{
      "cuLinkAddData_v2"};
  Entry<Handle, void **, size_t *> completeLink{"cuLinkComplete"};
  Entry<Handle> destroyLink{"cuLinkDestroy"};

  Entry<Handle *, const void *, unsigned, int *, void **> loadModule{"cuModuleLoadDataEx"};
  Entry<Handle> unloadModule{"cuModuleUnload"};
  Entry<Handle *, Handle, const char *> getFunction{"cuModuleGetFunction"};
  Entry<Handle, int, int> setFunctionAttribute{"cuFuncSetAttribute"};
  /// A library is a module that the driver loads into whichever context launches its kernels.
  /// Result, code, no options for the compiler and none for the library.
  Entry<Handle *, const void *, int *, void **, unsigned, int *, void **, unsigned> loadLibrary{
      "cuLibraryLoadData"};
  Entry<Handle> unloadLibrary{"cuLibraryUnload"};
  Entry<Handle *, Handle, const char *> getKernel{"cuLibraryGetKernel"};
  /// Attribute, value, kernel, device.
  Entry<int, int, Handle, int> setKernelAttribute{"cuKernelSetAttribute"};
  /// Result, function, threads, dynamic shared memory.
  Entry<int *, Handle, int, size_t> residentBlocks{"cuOccupancyMaxActiveBlocksPerMultiprocessor"};
  Entry<const LaunchConfig *, Handle, void **, void **> launch{"cuLaunchKernelEx"};
  Entry<Handle, void (*)(void *), void *> launchOnHost{"cuLaunchHostFunc"};
  Entry<Handle> synchronizeStream{"cuStreamSynchronize"};

  Entry<Handle *, unsigned> createEvent{"cuEventCreate"};
  Entry<Handle> destroyEvent{"cuEventDestroy_v2"};
  Entry<Handle, Handle> recordEvent{"cuEventRecord"};
  Entry<Handle> synchronizeEvent{"cuEventSynchronize"};
  Entry<float *, Handle, Handle> elapsedMs{"cuEventElapsedTime"};

  /// Map, type, rank, address, extents, strides, box, steps; interleave, swizzle, promotion, fill.
  Entry<EncodedMap *, int, unsigned, void *, const uint64_t *, const uint64_t *, const unsigned *,
        const unsigned *, int, int, int, int>
      encodeTiled{"cuTensorMapEncodeTiled"};
  /// The same, with two corners, channels and pixels in the place of the box.
  Entry<EncodedMap *, int, unsigned, void *, const uint64_t *, const uint64_t *, const int *,
        const int *, unsigned, unsigned, const unsigned *, int, int, int, int>
      encodeIm2col{"cuTensorMapEncodeIm2col"};
  Entry<int *> getVersion{"cuDriverGetVersion"};
};

} // namespace conv::cuda
