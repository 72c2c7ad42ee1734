#include "conv/Problem/Parallel.h"

#include "conv/Problem/Processors.h"

#include <algorithm>
#include <atomic>
#include <system_error>
#include <thread>
#include <vector>

namespace conv {

void inParallel(size_t count, const std::function<void(size_t)> &work) {
  // Nested and concurrent calls share one allowance of threads.
  static std::atomic<int64_t> helpersAtWork = 0;
  std::atomic<size_t> next = 0;
  std::vector<std::exception_ptr> failures(count);
  auto takeTurns = [&] {
    for (size_t number = next++; number < count; number = next++)
      try {
        work(number);
      } catch (...) {
        failures[number] = std::current_exception();
      }
  };
  std::vector<std::jthread> helpers;
  helpers.reserve(count);
  while (helpers.size() + 1 < count && next < count && helpersAtWork + 1 < threadCount())
    try {
      ++helpersAtWork;
      helpers.emplace_back([&] {
        takeTurns();
        --helpersAtWork;
      });
    } catch (const std::system_error &) {
      --helpersAtWork;
      break;
    }
  takeTurns();
  helpers.clear();
  for (const std::exception_ptr &failure : failures)
    if (failure)
      std::rethrow_exception(failure);
}

} // namespace conv
