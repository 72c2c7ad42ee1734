#include "conv/Runtime/ThreadPool.h"

#include "conv/Problem/Target.h"

#include <chrono>
#include <unistd.h>

namespace conv {

ThreadPool &ThreadPool::shared() {
  static std::mutex guard;
  // Never destroyed: its threads sleep until the process ends.
  static ThreadPool *pool = nullptr;
  static pid_t owner = 0;
  std::scoped_lock lock(guard);
  if (owner != getpid()) {
    pool = new ThreadPool(Target::parse("cpu").computeUnits);
    owner = getpid();
  }
  return *pool;
}

ThreadPool::ThreadPool(int64_t threads) : helpers(threads - 1) {
  for (uint32_t i = 0; i < helpers; ++i)
    std::thread([this] { serve(); }).detach();
}

/// Layers follow each other within microseconds, so a thread spins briefly before it sleeps.
static void awaitChange(const std::atomic<uint32_t> &value, uint32_t old) {
  auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
  while (value == old && std::chrono::steady_clock::now() < deadline)
    std::this_thread::yield();
  value.wait(old);
}

void ThreadPool::serve() {
  for (uint32_t served = 0;; ++served) {
    awaitChange(generation, served);
    drain();
    --working;
    working.notify_one();
  }
}

void ThreadPool::drain() {
  try {
    for (int64_t index = next++; index < jobSize; index = next++)
      (*job)(index);
  } catch (...) {
    if (!hasFailed.exchange(true))
      failure = std::current_exception();
  }
}

void ThreadPool::forEach(int64_t count, const std::function<void(int64_t)> &task) {
  if (count == 1)
    return task(0);
  std::scoped_lock lock(turn);
  job = &task;
  jobSize = count;
  next = 0;
  working = helpers;
  ++generation;
  generation.notify_all();
  drain();
  while (uint32_t left = working)
    awaitChange(working, left);
  if (hasFailed.exchange(false))
    std::rethrow_exception(failure);
}

} // namespace conv
