// Running executables for a host compiler's code, which has no handles. It works in host memory,
// unless its thread is bound to a device: see conv/Runtime/BoundCalls.h.
#pragma once

#include "conv/Runtime/Device.h"

namespace conv {

/// The bound device, or else the first for `target`, which stays open until the process ends.
Device &sharedDevice(const std::string &target);

/// The executable that `make` gave on the first call with this `key`, loaded on that device. Past
/// the limit on loaded code, it may have to be made again.
std::shared_ptr<const LoadedExecutable> sharedCode(const Extents &key,
                                                   const std::function<Executable()> &make);

/// For a GPU that is not bound, the buffers are copied there and back.
void callForHost(const LoadedExecutable &code, std::span<void *const> buffers);

/// The same, where `shapes` holds the extents and then the strides of each buffer. One that has not
/// the strides or the alignment of its parameter goes through a copy.
void callWithStrides(const LoadedExecutable &code, std::span<void *const> buffers,
                     std::span<const int64_t> shapes);

} // namespace conv
