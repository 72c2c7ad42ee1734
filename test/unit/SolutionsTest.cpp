// Find and immediate mode, through the C API.
#include "CapiSupport.h"
#include "conv/Problem/Target.h"
#include "conv/Runtime/ThreadPool.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <latch>
#include <malloc.h>
#include <thread>

namespace {

constexpr int64_t kGemmFwdRest = 91, kGemmBwdRest = 97, kDirectStencil = 1003;

/// Tensors of ones, in which every sum has 4 x 3 x 3 terms whatever the direction.
struct Buffers {
  std::vector<float> x = std::vector<float>(4 * 6 * 6, 1), w = std::vector<float>(4 * 4 * 3 * 3, 1),
                     y = std::vector<float>(4 * 4 * 4), workspace = std::vector<float>(1 << 18);
  std::array<void *, 3> all{x.data(), w.data(), y.data()};

  template <class... Pick>
  ConvStatus run(auto function, const ConvDevice *device, const ConvProblem *problem,
                 const ConvOptions *options, Pick... pick) {
    std::ranges::fill(y, 0);
    return function(device, problem, options, pick..., all.data(), all.size(), workspace.data(),
                    std::ssize(workspace) * 4, nullptr);
  }
  bool areRight() const {
    return std::ranges::all_of(y, [](float sum) { return std::abs(sum - 36) < 1e-3; });
  }
};

class Solutions : public testing::Test {
protected:
  void SetUp() override {
    ASSERT_EQ(convOpenDevice("cpu", 0, &device), ConvStatusSuccess);
    ASSERT_EQ(convParseProblem("conv -n 1 -c 4 -H 6 -W 6 -k 4 -F 1", &problem), ConvStatusSuccess);
    ASSERT_EQ(convCreateOptions(&options), ConvStatusSuccess);
    folder = testing::TempDir() + "conv-XXXXXX";
    ASSERT_EQ(convSetOption(options, "cache-dir", mkdtemp(folder.data())), ConvStatusSuccess);
  }
  void TearDown() override {
    convDestroyOptions(options);
    convDestroyProblem(problem);
    convCloseDevice(device);
    std::filesystem::remove_all(folder);
  }
  std::vector<ConvSolution> listed() const {
    size_t count = 0;
    EXPECT_EQ(convGetSolutionCount(device, problem, options, &count), ConvStatusSuccess);
    std::vector<ConvSolution> all(count + 1);
    EXPECT_EQ(convGetSolutions(device, problem, options, all.size(), all.data(), &count),
              ConvStatusSuccess);
    EXPECT_EQ(count + 1, all.size());
    all.pop_back();
    return all;
  }
  std::vector<ConvSolution> found(size_t most) const {
    std::vector<ConvSolution> all(most);
    EXPECT_EQ(convFind(device, problem, options, 0, most, all.data(), &most), ConvStatusSuccess);
    all.resize(most);
    return all;
  }

  ConvDevice *device = nullptr;
  ConvProblem *problem = nullptr;
  ConvOptions *options = nullptr;
  std::string folder;
  Buffers buffers;
};

TEST_F(Solutions, EverySolutionRunsWithNoFind) {
  std::vector<ConvSolution> all = listed();
  ASSERT_GE(all.size(), 4U);
  EXPECT_TRUE(std::ranges::is_sorted(all, {}, &ConvSolution::timeUs));
  for (const ConvSolution &it : all) {
    SCOPED_TRACE(convSolverName(it.solver));
    int64_t bytes = -1;
    EXPECT_FALSE(it.isMeasured);
    EXPECT_EQ(convGetSolutionWorkspace(device, problem, options, it.solver, &bytes),
              ConvStatusSuccess);
    EXPECT_EQ(bytes, it.workspaceBytes);
    EXPECT_EQ(convCompileSolution(device, problem, options, it.solver), ConvStatusSuccess);
    EXPECT_EQ(buffers.run(convRunSolution, device, problem, options, it.solver), ConvStatusSuccess);
    EXPECT_TRUE(buffers.areRight());
  }
}

TEST_F(Solutions, FindGivesEachAlgorithmOnceAndImmediateModeFollowsIt) {
  std::vector<ConvSolution> all = found(8);
  int64_t bound = -1;
  ASSERT_EQ(convGetWorkspaceBound(device, problem, options, &bound), ConvStatusSuccess);
  EXPECT_TRUE(std::ranges::is_sorted(all, {}, &ConvSolution::timeUs));
  for (const ConvSolution &it : all) {
    EXPECT_TRUE(it.isMeasured);
    EXPECT_LE(it.workspaceBytes, bound);
    EXPECT_EQ(std::ranges::count(all, it.algorithm, &ConvSolution::algorithm), 1);
    EXPECT_EQ(buffers.run(convRunAlgorithm, device, problem, options, it.algorithm),
              ConvStatusSuccess);
    EXPECT_TRUE(buffers.areRight());
  }
  EXPECT_TRUE(listed().front().isMeasured);
  EXPECT_NEAR(listed().front().timeUs, all.front().timeUs, 1e-3);
  ASSERT_EQ(found(1).size(), 1U);
  EXPECT_NEAR(found(1).front().timeUs, all.front().timeUs, 1e-3);
}

TEST_F(Solutions, FindKeepsWithinTheWorkspaceLimit) {
  convSetWorkspaceLimit(options, 0);
  for (const ConvSolution &it : found(8))
    EXPECT_EQ(it.workspaceBytes, 0);
}

TEST_F(Solutions, WithNoSolverEachCallHasMiopensStatus) {
  convSetOption(options, "solver", "GemmBwdRest");
  ConvSolution one{};
  size_t count = 1;
  EXPECT_EQ(convFind(device, problem, options, 0, 1, &one, &count), ConvStatusUnknownError);
  EXPECT_EQ(convGetSolutionCount(device, problem, options, &count), ConvStatusNotImplemented);
  EXPECT_EQ(convGetSolutions(device, problem, options, 1, &one, &count), ConvStatusSuccess);
  EXPECT_EQ(count, 0U);
  EXPECT_EQ(convCompileSolution(device, problem, nullptr, kGemmBwdRest), ConvStatusBadParm);
}

TEST_F(Solutions, BadCallsNameTheirCauseAndLeaveTheHandleUsable) {
  ConvSolution one{};
  size_t count = 0;
  auto gemm = [&] { return buffers.run(convRunSolution, device, problem, options, kGemmFwdRest); };
  EXPECT_TRUE(failsWith(convFind(device, problem, options, 0, 0, &one, &count), "at least 1"));
  EXPECT_TRUE(failsWith(convFind(device, problem, options, 0, 1, nullptr, &count), "is null"));
  EXPECT_TRUE(failsWith(convCompileSolution(device, problem, options, 0), "the id 0"));
  EXPECT_EQ(convSolverName(0), nullptr);
  buffers.workspace.resize(1);
  EXPECT_TRUE(failsWith(gemm(), "the workspace has 4 bytes, but 2304 are needed"));
  buffers.workspace.resize(576);
  buffers.all[1] = nullptr;
  EXPECT_TRUE(failsWith(gemm(), "buffer 1 is null"));
  buffers.all = {buffers.x.data(), buffers.w.data(), &buffers.x[4]};
  EXPECT_TRUE(failsWith(gemm(), "buffer 2 is written, but overlaps buffer 0"));
  buffers.all[2] = buffers.y.data();
  EXPECT_EQ(gemm(), ConvStatusSuccess);
  EXPECT_TRUE(buffers.areRight());
}

TEST_F(Solutions, AFailedAllocationLeavesTheHandleUsable) {
  ConvProblem *huge = nullptr;
  ConvSolution one{};
  size_t count = 0;
  ASSERT_EQ(convParseProblem("conv -n 4096 -c 64 -H 1000 -W 1000 -F 1", &huge), ConvStatusSuccess);
  EXPECT_EQ(convFind(device, huge, options, 0, 1, &one, &count), ConvStatusAllocFailed);
  EXPECT_TRUE(failsWith(ConvStatusAllocFailed, "bytes"));
  convDestroyProblem(huge);
  EXPECT_EQ(buffers.run(convRunProblem, device, problem, options), ConvStatusSuccess);
  EXPECT_TRUE(buffers.areRight());
}

TEST_F(Solutions, EightThreadsShareOneHandle) {
  std::array<std::jthread, 8> threads;
  for (size_t i = 0; i < threads.size(); ++i)
    threads.at(i) = std::jthread([&, i] {
      Buffers own;
      for (size_t turn = i; turn < i + 40; ++turn) {
        if (turn % 16 == 15)
          found(1);
        EXPECT_EQ(turn % 2 == 0
                      ? own.run(convRunProblem, device, problem, options)
                      : own.run(convRunSolution, device, problem, options, kDirectStencil),
                  ConvStatusSuccess);
        EXPECT_TRUE(own.areRight());
      }
    });
}

/// glibc counts as in use a thread's arena and the freed chunks that it caches, up to 7 of each
/// small size. Once every thread has filled its cache, they add the same to any two readings.
void fillAllocatorCaches() {
  int64_t threads = conv::Target::parse("cpu").computeUnits;
  std::latch oneEach(threads);
  conv::parallelFor(threads, [&](int64_t) {
    oneEach.arrive_and_wait();
    std::vector<std::vector<char>> chunks;
    for (size_t bytes = 24; bytes <= 1032; bytes += 16)
      chunks.insert(chunks.end(), 32, std::vector<char>(bytes));
  });
}

/// The heap's bytes, and the resident ones, among which is all loaded code.
std::array<int64_t, 2> memoryInUse() {
  fillAllocatorCaches();
  int64_t mapped = 0, pages = 0;
  std::ifstream("/proc/self/statm") >> mapped >> pages;
  return {static_cast<int64_t>(mallinfo2().uordblks), pages * 4096};
}

TEST_F(Solutions, TenThousandCyclesLeakNothing) {
  auto cycle = [&] {
    ConvDevice *own = nullptr;
    ConvExecutable *executable = nullptr;
    ASSERT_EQ(convOpenDevice("cpu", 0, &own), ConvStatusSuccess);
    ASSERT_EQ(convCompile(own, problem, options, &executable), ConvStatusSuccess);
    ASSERT_EQ(
        convRun(executable, buffers.all.data(), 3, buffers.workspace.data(), 1 << 20, nullptr),
        ConvStatusSuccess);
    convCloseDevice(own);
    convDestroyExecutable(executable);
  };
  for (int i = 0; i < 100; ++i)
    cycle();
  [[maybe_unused]] std::array before = memoryInUse();
  for (int i = 0; i < 10'000; ++i)
    cycle();
  EXPECT_TRUE(buffers.areRight());
// A sanitizer holds on to freed memory, and looks for leaks itself.
#ifndef CONV_SANITIZED
  EXPECT_LT(memoryInUse()[0] - before[0], 10'000);
  EXPECT_LT(memoryInUse()[1] - before[1], 1 << 20);
#endif
}

} // namespace
