// The threads that run CPU kernels.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace conv {

class ThreadPool {
public:
  /// The process's pool, with a thread for each processor that it may use. A forked child gets a
  /// pool of its own.
  static ThreadPool &shared();

  /// Calls `task` for each of [0, count), and returns when all are done. The caller takes part,
  /// and callers from several threads take turns. A task's exception reaches the caller.
  void forEach(int64_t count, const std::function<void(int64_t)> &task);

private:
  explicit ThreadPool(int64_t threads);
  [[noreturn]] void serve();
  void drain();

  uint32_t helpers;
  std::mutex turn;
  const std::function<void(int64_t)> *job = nullptr;
  int64_t jobSize = 0;
  std::atomic<bool> hasFailed = false;
  std::exception_ptr failure;
  std::atomic<int64_t> next = 0;
  /// Counts jobs, and the helpers that have yet to leave the current one.
  std::atomic<uint32_t> generation = 0, working = 0;
};

} // namespace conv
