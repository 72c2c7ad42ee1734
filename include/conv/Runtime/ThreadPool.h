// The threads that run CPU kernels: the library's own, or a pool that the host lends.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

namespace conv {

/// Calls `task` for each of [0, count), in the caller's floating-point mode, and returns when all
/// are done. Each thread starts on a range of its own, and then helps with the others'. Callers
/// never wait for each other. A task's exception reaches the caller.
void parallelFor(int64_t count, const std::function<void(int64_t)> &task);

/// The most threads that `parallelFor` would use now.
int64_t threadsInForce();

struct HostPool {
  using Work = void (*)(void *job);

  std::function<int()> size;
  /// Calls `work` on at least one thread, and waits. Any beyond `wanted` find nothing to do.
  std::function<void(int wanted, Work work, void *job)> run;
};

/// Nothing means the library's own threads. A forked child has none of the pool's, so it starts
/// as many of its own.
void borrowThreads(std::optional<HostPool> pool);

/// The team of the OpenMP runtime that `library` links, or of the global one if that is null.
HostPool openMpTeam(const char *library, int (*teamSize)());

} // namespace conv
