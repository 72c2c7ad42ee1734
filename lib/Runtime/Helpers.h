// The library's own threads. They help any caller that has a job posted, and no lock is held.
#pragma once

#include "conv/Runtime/ThreadPool.h"

#include <array>
#include <atomic>

namespace conv {

/// It is never destroyed: its threads sleep until the process ends.
class Helpers {
public:
  /// Calls `work` on this thread, and on those of the first `helpers` that are free before it ends.
  void run(uint32_t helpers, HostPool::Work work, void *job);

private:
  /// A posted job. It stays valid while the slot is open or has visitors.
  struct alignas(64) Slot {
    HostPool::Work work = nullptr;
    void *job = nullptr;
    std::atomic<uint32_t> visitors = 0;
  };

  void employ(uint32_t helpers);
  [[noreturn]] void serve(uint32_t number);
  void visit(int place);

  std::array<Slot, 64> slots;
  /// A bit for each slot.
  std::atomic<uint64_t> taken = 0, open = 0;
  std::atomic<uint32_t> postings = 0, started = 0, employed = 0;
};

} // namespace conv
