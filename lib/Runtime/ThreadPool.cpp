#include "conv/Runtime/ThreadPool.h"

#include "Helpers.h"
#include "conv/Problem/Processors.h"

#include <algorithm>
#include <pthread.h>
#include <thread>
#include <xmmintrin.h>

namespace conv {
namespace {

/// One `parallelFor`. Any number of threads may join it, at any time.
class Job {
public:
  Job(int64_t count, int64_t threads, const std::function<void(int64_t)> &task)
      : task(task), threads(threads), shares(std::min<int64_t>(threads, ranges.size())) {
    for (int64_t share = 0; share < shares; ++share) {
      ranges.at(share).next = count * share / shares;
      ranges.at(share).end = count * (share + 1) / shares;
    }
  }

  static void join(void *job) { static_cast<Job *>(job)->work(); }

  void finish() const {
    if (failure)
      std::rethrow_exception(failure);
  }

private:
  struct alignas(64) Range {
    std::atomic<int64_t> next;
    int64_t end;
  };

  void work() noexcept {
    int64_t arrival = arrivals++;
    if (arrival >= threads)
      return;
    // The caller starts the first range, as it did in the layer before, whose results it may hold.
    int64_t first = std::this_thread::get_id() == caller ? 0 : ++guests;
    unsigned ownMode = _mm_getcsr();
    _mm_setcsr(mode);
    try {
      for (int64_t share = first; share < first + shares; ++share)
        for (Range &range = ranges.at(share % shares); range.next < range.end;)
          if (int64_t index = range.next++; index < range.end)
            task(index);
    } catch (...) {
      if (!hasFailed.exchange(true))
        failure = std::current_exception();
    }
    _mm_setcsr(ownMode);
  }

  std::array<Range, 64> ranges;
  const std::function<void(int64_t)> &task;
  int64_t threads, shares;
  std::thread::id caller = std::this_thread::get_id();
  /// How the caller rounds, and whether it flushes denormals.
  unsigned mode = _mm_getcsr();
  std::atomic<int64_t> arrivals = 0, guests = 0;
  std::atomic<bool> hasFailed = false;
  std::exception_ptr failure;
};

/// Loans are never freed, since a call may be using an old one. Each keeps the one before in reach.
struct Loan {
  std::optional<HostPool> pool;
  /// False in a forked child.
  bool hasThreads = true;
  Loan *earlier = nullptr;
};

struct ProcessThreads {
  Helpers *helpers = new Helpers;
  std::atomic<Loan *> loan = new Loan;
};

} // namespace

static ProcessThreads &processThreads() {
  static ProcessThreads threads;
  [[maybe_unused]] static int watchesForks = pthread_atfork(nullptr, nullptr, [] {
    new (threads.helpers) Helpers;
    threads.loan.load()->hasThreads = false;
  });
  return threads;
}

static int64_t threadsUnder(const Loan &loan) {
  return loan.pool
             ? std::clamp<int64_t>(loan.pool->size(), 1, chosenThreads().value_or(kMostThreads))
             : threadCount();
}

int64_t threadsInForce() { return threadsUnder(*processThreads().loan); }

void borrowThreads(std::optional<HostPool> pool) {
  auto *loan = new Loan{std::move(pool)};
  loan->earlier = processThreads().loan.exchange(loan);
}

void parallelFor(int64_t count, const std::function<void(int64_t)> &task) {
  const Loan &loan = *processThreads().loan;
  int64_t available = count > 1 ? threadsUnder(loan) : 1, threads = std::min(available, count);
  if (threads <= 1) {
    for (int64_t index = 0; index < count; ++index)
      task(index);
    return;
  }
  Job job(count, threads, task);
  if (loan.pool && loan.hasThreads)
    loan.pool->run(static_cast<int>(threads), Job::join, &job);
  else
    processThreads().helpers->run(available - 1, Job::join, &job);
  // A pool that is shutting down may have run nothing.
  Job::join(&job);
  job.finish();
}

} // namespace conv
