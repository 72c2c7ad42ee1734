// Running executables for a host compiler's code, which has no handles and works in host memory.
#pragma once

#include "conv/Runtime/Device.h"

namespace conv {

/// The first device for `target`. It stays open until the process ends.
Device &sharedDevice(const std::string &target);

/// Runs the executable that `make` gave on the first call with this `key`. For a GPU, the buffers
/// are copied there and back.
void callOnHostMemory(const Extents &key, const std::function<Executable()> &make,
                      std::span<void *const> buffers);

} // namespace conv
