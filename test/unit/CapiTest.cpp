#include "CapiSupport.h"

#include <array>
#include <fstream>
#include <sstream>
#include <thread>

namespace {

constexpr std::string_view kModule = R"(
  func.func @scale(%x: tensor<1x1x4xf32>, %w: tensor<1x1x1xf32>) -> tensor<1x1x4xf32> {
    %y = conv.forward %x, %w layouts [ncw, kcw, ncw]
        : (tensor<1x1x4xf32>, tensor<1x1x1xf32>) -> tensor<1x1x4xf32>
    return %y : tensor<1x1x4xf32>
  })";

std::array<float, 4> tripledBy(const ConvExecutable *executable) {
  alignas(16) std::array<float, 4> x{1, 2, 3, 4}, w{3}, y{};
  std::array<void *, 3> buffers{x.data(), w.data(), y.data()};
  EXPECT_EQ(convRun(executable, buffers.data(), 3, nullptr, 0, nullptr), ConvStatusSuccess);
  return y;
}

constexpr std::array<float, 4> kTripled{3, 6, 9, 12};

class Capi : public testing::Test {
protected:
  void SetUp() override {
    ASSERT_EQ(convOpenDevice("cpu", 0, &device), ConvStatusSuccess);
    ASSERT_EQ(
        convCompileModule(device, kModule.begin(), kModule.size(), nullptr, nullptr, &executable),
        ConvStatusSuccess);
  }
  void TearDown() override {
    convCloseDevice(device);
    convDestroyExecutable(executable);
    convDestroyExecutable(loaded);
  }
  ConvStatus load(const std::string &bytes) {
    return convLoadExecutable(device, bytes.data(), bytes.size(), &loaded);
  }
  std::string saved() const {
    std::string bytes;
    EXPECT_EQ(convSaveExecutable(executable, append, &bytes), ConvStatusSuccess);
    return bytes;
  }

  ConvDevice *device = nullptr;
  ConvExecutable *executable = nullptr, *loaded = nullptr;
};

TEST_F(Capi, ASavedExecutableRunsWhenLoaded) {
  ASSERT_EQ(load(saved()), ConvStatusSuccess);
  EXPECT_EQ(tripledBy(loaded), kTripled);
}

TEST_F(Capi, FormatVersionOneStillLoads) {
  std::ostringstream bytes;
  bytes << std::ifstream(CONV_TEST_DATA "/scale-v1.convexe").rdbuf();
  if (!__builtin_cpu_supports("avx2"))
    GTEST_SKIP() << "the file holds AVX2 code";
  ASSERT_EQ(load(bytes.str()), ConvStatusSuccess) << convGetLastError();
  EXPECT_EQ(tripledBy(loaded), kTripled);
}

TEST_F(Capi, ADamagedExecutableIsRefused) {
  std::string bytes = saved();
  EXPECT_TRUE(failsWith(load(bytes.substr(0, bytes.size() / 2)), "cut short"));
  EXPECT_TRUE(failsWith(load("\177ELF"), "not a conv-opt executable"));
  bytes.back() ^= 1;
  EXPECT_TRUE(failsWith(load(bytes), "checksum"));
  bytes[8] = 99;
  EXPECT_TRUE(failsWith(load(bytes), "format version 99"));
}

TEST_F(Capi, BadBuffersAreRefusedAndLeaveItUsable) {
  alignas(16) std::array<float, 12> memory{};
  auto run = [&](void *x, void *y, size_t count) {
    std::array<void *, 3> buffers{x, &memory[4], y};
    return convRun(executable, buffers.data(), count, nullptr, 0, nullptr);
  };
  EXPECT_TRUE(failsWith(run(nullptr, &memory[8], 3), "buffer 0 is null"));
  EXPECT_TRUE(failsWith(run(&memory[1], &memory[8], 3), "alignment of 16"));
  EXPECT_TRUE(failsWith(run(&memory[8], &memory[8], 3), "is written, but overlaps buffer 0"));
  EXPECT_TRUE(failsWith(run(memory.data(), &memory[8], 2), "takes 3 buffers"));
  EXPECT_EQ(tripledBy(executable), kTripled);
}

TEST_F(Capi, AnIncompleteProblemIsRefused) {
  ConvProblem *problem = nullptr;
  ASSERT_EQ(convCreateProblem(ConvBackwardData, 2, &problem), ConvStatusSuccess);
  EXPECT_TRUE(failsWith(convCompile(device, problem, nullptr, &loaded), "input has rank 0"));
  EXPECT_TRUE(failsWith(convSetWindow(problem, 2, 1, 1, 0, 0, 0), "the axis is 2"));
  EXPECT_TRUE(failsWith(convCompile(nullptr, nullptr, nullptr, &loaded), "is null"));
  convDestroyProblem(problem);
}

TEST_F(Capi, ExplainGivesAVerdictALine) {
  ConvProblem *problem = nullptr;
  std::array<int64_t, 3> extents{2, 3, 4};
  ASSERT_EQ(convCreateProblem(ConvBackwardBias, 1, &problem), ConvStatusSuccess);
  convSetTensor(problem, ConvOperandY, ConvF16, extents.data(), nullptr, 16);
  convSetTensor(problem, ConvOperandBias, ConvF16, &extents[1], nullptr, 16);
  std::string text;
  EXPECT_EQ(convExplain(device, problem, nullptr, append, &text), ConvStatusSuccess);
  EXPECT_NE(text.find("\nBiasSum: sum, about"), std::string::npos) << text;
  convDestroyProblem(problem);
}

TEST_F(Capi, ThreadsCompileAndRunAtOnce) {
  std::array<std::jthread, 4> threads;
  for (std::jthread &thread : threads)
    thread = std::jthread([&] {
      ConvExecutable *own = nullptr;
      ASSERT_EQ(convCompileModule(device, kModule.begin(), kModule.size(), "scale", nullptr, &own),
                ConvStatusSuccess);
      EXPECT_EQ(tripledBy(own), tripledBy(executable));
      convDestroyExecutable(own);
    });
}

} // namespace
