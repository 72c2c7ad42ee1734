// Sharing the compiler's own work out over threads.
#pragma once

#include <cstddef>
#include <functional>

namespace conv {

/// Calls `work` with each number below `count`, on this thread and on as many others as the CPU's
/// kernels may have, which end before it returns. Throws what the lowest number threw.
void inParallel(size_t count, const std::function<void(size_t)> &work);

} // namespace conv
