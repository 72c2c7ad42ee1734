#include "conv-c/Threads.h"

#include "Handles.h"
#include "conv/Problem/Processors.h"
#include "conv/Runtime/ThreadPool.h"

using namespace conv;

ConvStatus convSetThreads(int count) {
  return guarded([&] { chooseThreads(count); });
}

ConvStatus convGetThreads(int *count) {
  return guarded([&] { *nonNull(count, "count") = static_cast<int>(threadsInForce()); });
}

ConvStatus convLendThreads(ConvRunOnPool run, void *pool, int threads) {
  return guarded([&] {
    if (!run)
      return borrowThreads(std::nullopt);
    if (threads < 1)
      refuse("the pool has ", threads, " threads, but needs at least 1");
    borrowThreads(HostPool{.size = [threads] { return threads; },
                           .run = [run, pool](int wanted, HostPool::Work work,
                                              void *job) { run(pool, wanted, work, job); }});
  });
}

ConvStatus convUseOpenMp(const char *library, int (*teamSize)()) {
  return guarded([&] { borrowThreads(openMpTeam(library, teamSize)); });
}
