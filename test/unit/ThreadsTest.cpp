#include "conv-c/Threads.h"

#include "CapiSupport.h"
#include "conv/Problem/Processors.h"
#include "conv/Runtime/ThreadPool.h"

#include <algorithm>
#include <fstream>
#include <latch>
#include <set>
#include <sys/wait.h>
#include <thread>
#include <xmmintrin.h>

namespace {

using conv::parallelFor;

/// What `observe` gives on each of `count` threads, all of which must take part.
template <class Observe> auto onEachOf(int64_t count, Observe observe) {
  std::vector<decltype(observe())> seen(count);
  std::latch oneEach(count);
  parallelFor(count, [&](int64_t index) {
    oneEach.arrive_and_wait();
    seen[index] = observe();
  });
  return std::set(seen.begin(), seen.end());
}

size_t threadsSeenIn(int64_t tasks) {
  std::vector<std::thread::id> seen(tasks);
  parallelFor(tasks, [&](int64_t index) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    seen[index] = std::this_thread::get_id();
  });
  return std::set(seen.begin(), seen.end()).size();
}

bool runsEachTaskOnce(int64_t tasks) {
  std::vector<int> runs(tasks);
  parallelFor(tasks, [&](int64_t index) { ++runs[index]; });
  return std::ranges::count(runs, 1) == tasks;
}

/// A host's pool that starts a thread for each call, and counts them.
void runOnNewThreads(void *started, int threads, void (*work)(void *), void *job) {
  std::vector<std::jthread> team;
  for (int i = 0; i < threads; ++i, ++*static_cast<int *>(started))
    team.emplace_back(work, job);
}

class Threads : public testing::Test {
protected:
  void SetUp() override { ASSERT_EQ(convSetThreads(3), ConvStatusSuccess); }
  void TearDown() override {
    convSetThreads(0);
    convLendThreads(nullptr, nullptr, 0);
  }
  static int inForce() {
    int count = 0;
    EXPECT_EQ(convGetThreads(&count), ConvStatusSuccess);
    return count;
  }

  int started = 0;
};

TEST_F(Threads, TheCountRisesAndFalls) {
  for (int count : {5, 2, 1, 4}) {
    ASSERT_EQ(convSetThreads(count), ConvStatusSuccess);
    EXPECT_EQ(inForce(), count);
    EXPECT_EQ(onEachOf(count, std::this_thread::get_id).size(), count);
    EXPECT_LE(threadsSeenIn(40), count);
  }
}

TEST_F(Threads, BadCountsAreRefused) {
  EXPECT_TRUE(failsWith(convSetThreads(-1), "is -1, but must be from 1 to 4096"));
  EXPECT_TRUE(failsWith(convLendThreads(runOnNewThreads, &started, 0), "has 0 threads"));
  EXPECT_TRUE(failsWith(convUseOpenMp("libnothing.so", nullptr), "is not loaded"));
  EXPECT_TRUE(failsWith(convUseOpenMp("libc.so.6", nullptr), "links no OpenMP runtime"));
  EXPECT_EQ(inForce(), 3);
}

TEST_F(Threads, ConcurrentCallersEachGetAllTheirTasksDone) {
  std::array<std::jthread, 6> callers;
  for (std::jthread &caller : callers)
    caller = std::jthread([] {
      for (int64_t tasks = 0; tasks < 150; ++tasks)
        EXPECT_TRUE(runsEachTaskOnce(tasks));
    });
}

TEST_F(Threads, ACallerDoesNotWaitForAnother) {
  std::latch areStuck(3), mayEnd(1);
  std::jthread first([&] {
    parallelFor(3, [&](int64_t) {
      areStuck.count_down();
      mayEnd.wait();
    });
  });
  areStuck.wait();
  EXPECT_TRUE(runsEachTaskOnce(100));
  mayEnd.count_down();
}

TEST_F(Threads, WorkersTakeTheCallersDenormalModeForTheCall) {
  auto halvedLeastNormal = [] {
    volatile float least = std::numeric_limits<float>::min();
    return std::bit_cast<uint32_t>(least / 2);
  };
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
  std::set<uint32_t> flushed = onEachOf(3, halvedLeastNormal);
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_OFF);
  EXPECT_EQ(flushed, std::set<uint32_t>{0});
  EXPECT_EQ(onEachOf(3, halvedLeastNormal), std::set<uint32_t>{1 << 22});
}

TEST_F(Threads, AFailedTaskReachesTheCaller) {
  EXPECT_THROW(parallelFor(9, [](int64_t index) { std::ignore = std::vector<int>(8).at(index); }),
               std::out_of_range);
  EXPECT_TRUE(runsEachTaskOnce(9));
}

TEST_F(Threads, ALentPoolDoesTheWorkUpToTheChosenCount) {
  ASSERT_EQ(convLendThreads(runOnNewThreads, &started, 8), ConvStatusSuccess);
  EXPECT_FALSE(onEachOf(3, std::this_thread::get_id).contains(std::this_thread::get_id()));
  EXPECT_TRUE(runsEachTaskOnce(100));
  EXPECT_EQ(started, 6);
  ASSERT_EQ(convLendThreads(nullptr, nullptr, 0), ConvStatusSuccess);
  EXPECT_TRUE(runsEachTaskOnce(100));
  EXPECT_EQ(started, 6);
}

TEST_F(Threads, ALentPoolMayRunItsCallsInTurn) {
  auto inTurn = [](void *, int threads, void (*work)(void *), void *job) {
    while (threads-- > 0)
      work(job);
  };
  ASSERT_EQ(convLendThreads(inTurn, nullptr, 2), ConvStatusSuccess);
  EXPECT_TRUE(runsEachTaskOnce(100));
}

// A sanitizer allows no threads in the child of a process that has some.
#ifndef CONV_SANITIZED
TEST_F(Threads, AForkedChildStartsItsOwn) {
  EXPECT_TRUE(runsEachTaskOnce(100));
  ASSERT_EQ(convLendThreads(runOnNewThreads, &started, 2), ConvStatusSuccess);
  if (fork() == 0) {
    alarm(20);
    _exit(onEachOf(2, std::this_thread::get_id).size() == 2 && started == 0 ? 0 : 1);
  }
  int status = -1;
  wait(&status);
  EXPECT_EQ(status, 0);
}
#endif

std::optional<int64_t> quotaWith(const std::map<std::string, std::string> &files) {
  auto root = std::filesystem::temp_directory_path() / ("conv-quota-" + std::to_string(getpid()));
  for (const auto &[name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }
  std::optional<int64_t> quota = conv::processorQuota(root);
  std::filesystem::remove_all(root);
  return quota;
}

TEST(Quota, TheTightestGroupAboveTheProcessCounts) {
  EXPECT_EQ(quotaWith({{"proc/self/cgroup", "0::/pods/ours/app"},
                       {"sys/fs/cgroup/pods/cpu.max", "800000 100000"},
                       {"sys/fs/cgroup/pods/ours/cpu.max", "250000 100000"},
                       {"sys/fs/cgroup/pods/other/cpu.max", "100000 100000"},
                       {"sys/fs/cgroup/pods/ours/app/cpu.max", "max 100000"}}),
            3);
}

TEST(Quota, AContainerOfVersionOneSeesItsGroupAtTheTop) {
  EXPECT_EQ(quotaWith({{"proc/self/cgroup", "5:cpuset:/docker/1f\n4:cpu,cpuacct:/docker/1f"},
                       {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000"},
                       {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000"}}),
            1);
}

TEST(Quota, ThereMayBeNone) {
  EXPECT_EQ(quotaWith({{"proc/self/cgroup", "1:cpu:/\n0::/"},
                       {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1"},
                       {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000"}}),
            std::nullopt);
}

} // namespace
