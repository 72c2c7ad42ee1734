// General kernels, through the C API.
#include "conv/JIT/AnySizes.h"
#include "CapiSupport.h"
#include "Support.h"
#include "conv/Trial/Trial.h"

#include <fstream>
#include <sstream>
#include <thread>

namespace {

constexpr std::string_view kOpenModule = R"(
  func.func @taps(%x: tensor<?x1x?xf32>, %w: tensor<1x1x3xf32>) -> tensor<?x1x?xf32> {
    %y = conv.forward %x, %w layouts [ncw, kcw, ncw]
        : (tensor<?x1x?xf32>, tensor<1x1x3xf32>) -> tensor<?x1x?xf32>
    return %y : tensor<?x1x?xf32>
  })";

/// The tensors of that module at one size. All values are small integers, so sums are exact.
struct Signals {
  Signals(int64_t batch, int64_t length)
      : sizes{batch, length}, x(batch * length), y(batch * (length - 2), 5) {
    for (size_t i = 0; i < x.size(); ++i)
      x[i] = static_cast<float>(i % 13);
  }

  std::vector<float> expected(float alpha = 1, float beta = 0) const {
    std::vector<float> sums;
    for (int64_t i = 0; i < std::ssize(x); ++i)
      if (i % sizes[1] < sizes[1] - 2)
        sums.push_back(alpha * (x[i] * w[0] + x[i + 1] * w[1] + x[i + 2] * w[2]) + beta * 5);
    return sums;
  }

  ConvStatus runBy(const ConvExecutable *executable, const double *blend = nullptr) {
    int64_t bytes = 0;
    if (ConvStatus status = convGetSizedWorkspace(executable, sizes.data(), 2, &bytes))
      return status;
    std::vector<char> workspace(bytes);
    return convRunSized(executable, sizes.data(), 2, blend, buffers.data(), 3, workspace.data(),
                        bytes, nullptr);
  }

  std::array<int64_t, 2> sizes;
  std::vector<float> x, y, w{1, 10, 100};
  std::array<void *, 3> buffers{x.data(), w.data(), y.data()};
};

class AnySizes : public testing::Test {
protected:
  void SetUp() override {
    ASSERT_EQ(convOpenDevice("cpu", 0, &device), ConvStatusSuccess);
    ASSERT_EQ(convCreateOptions(&options), ConvStatusSuccess);
    ASSERT_EQ(convSetOption(options, "shapes", "any"), ConvStatusSuccess);
    ASSERT_EQ(compileModule(kOpenModule, &open), ConvStatusSuccess) << convGetLastError();
  }
  void TearDown() override {
    convDestroyExecutable(open);
    convDestroyExecutable(other);
    convDestroyProblem(problem);
    convDestroyOptions(options);
    convCloseDevice(device);
  }
  ConvStatus compileModule(std::string_view text, ConvExecutable **executable) const {
    return convCompileModule(device, text.begin(), text.size(), nullptr, nullptr, executable);
  }
  void parse(const Signals &signals, std::string_view flags) {
    convDestroyProblem(problem);
    std::string line = conv::concat("conv -_ 1 -c 1 -k 1 -x 3 -F 1 --extended 1 -n ",
                                    signals.sizes[0], " -W ", signals.sizes[1], ' ', flags);
    ASSERT_EQ(convParseProblem(line.c_str(), &problem), ConvStatusSuccess) << convGetLastError();
  }
  void saveAndLoad() {
    std::string bytes;
    ASSERT_EQ(convSaveExecutable(open, append, &bytes), ConvStatusSuccess);
    ASSERT_EQ(convLoadExecutable(device, bytes.data(), bytes.size(), &other), ConvStatusSuccess);
  }

  ConvDevice *device = nullptr;
  ConvOptions *options = nullptr;
  ConvProblem *problem = nullptr;
  ConvExecutable *open = nullptr, *other = nullptr;
};

TEST_F(AnySizes, ManySizesTakeFewCompiles) {
  ASSERT_TRUE(convTakesSizes(open));
  EXPECT_EQ(convCountVariants(open), 0);
  for (int64_t length = 3; length < 1'000'000; length += length / 3)
    for (int64_t batch : {0, 1, 3}) {
      Signals signals(batch, length);
      ASSERT_EQ(signals.runBy(open), ConvStatusSuccess) << convGetLastError();
      ASSERT_TRUE(signals.y == signals.expected()) << batch << 'x' << length;
    }
  EXPECT_LE(convCountVariants(open), 6);
}

TEST_F(AnySizes, ASavedFileRunsEverySizeInItsRange) {
  saveAndLoad();
  EXPECT_LE(convCountVariants(other), 6);
  for (auto [batch, length] : {std::pair(0, 9), {1, 3}, {7, 1001}, {2, 700'001}}) {
    Signals signals(batch, length);
    ASSERT_EQ(signals.runBy(other), ConvStatusSuccess) << convGetLastError();
    EXPECT_TRUE(signals.y == signals.expected()) << batch << 'x' << length;
  }
}

TEST_F(AnySizes, FormatVersionTwoStillLoads) {
  if (!__builtin_cpu_supports("avx2"))
    GTEST_SKIP() << "the file holds AVX2 code";
  std::ostringstream file;
  file << std::ifstream(CONV_TEST_DATA "/taps-v2.convexe").rdbuf();
  std::string bytes = file.str();
  ASSERT_EQ(convLoadExecutable(device, bytes.data(), bytes.size(), &other), ConvStatusSuccess);
  for (auto [batch, length] : {std::pair(0, 9), {1, 3}, {7, 9001}, {2, 700'001}}) {
    Signals signals(batch, length);
    ASSERT_EQ(signals.runBy(other), ConvStatusSuccess) << convGetLastError();
    EXPECT_TRUE(signals.y == signals.expected()) << batch << 'x' << length;
  }
}

TEST_F(AnySizes, SizesOutsideTheRangeAreRefused) {
  saveAndLoad();
  for (const ConvExecutable *executable : {open, other}) {
    auto query = [&](std::vector<int64_t> sizes) {
      int64_t bytes = 0;
      return convGetSizedWorkspace(executable, sizes.data(), sizes.size(), &bytes);
    };
    EXPECT_TRUE(failsWith(query({1, 2}), "spatial extent 1 must be from 3 to"));
    EXPECT_TRUE(failsWith(query({-1, 8}), "the batch must be from 0 to"));
    EXPECT_TRUE(failsWith(query({1, 8, 8}), "takes 2 sizes, not 3"));
    EXPECT_TRUE(failsWith(query({1 << 30, 1 << 30}), "their product must be at most"));
    EXPECT_TRUE(failsWith(convRun(executable, Signals(1, 3).buffers.data(), 3, nullptr, 0, nullptr),
                          "run it with convRunSized"));
  }
}

TEST_F(AnySizes, BuffersAreCheckedAtTheSizesOfTheCall) {
  Signals signals(2, 100);
  signals.buffers[2] = &signals.x[196];
  EXPECT_TRUE(failsWith(signals.runBy(open), "is written, but overlaps buffer 0"));
  signals.sizes = {1, 4};
  EXPECT_EQ(signals.runBy(open), ConvStatusSuccess) << convGetLastError();
}

TEST_F(AnySizes, ExactShapesAreTheDefaultAndTakeNoSizes) {
  Signals signals(2, 9);
  parse(signals, "");
  ASSERT_EQ(convCompile(device, problem, nullptr, &other), ConvStatusSuccess);
  EXPECT_FALSE(convTakesSizes(other));
  EXPECT_TRUE(failsWith(signals.runBy(other), "has exact shapes"));
  EXPECT_TRUE(failsWith(convSetOption(options, "shapes", "some"), "must be 'exact' or 'any'"));
}

TEST_F(AnySizes, TensorsWithGapsStayExact) {
  parse(Signals(2, 9), "--in_strides 32,32,2");
  ASSERT_EQ(convCompile(device, problem, options, &other), ConvStatusSuccess);
  EXPECT_FALSE(convTakesSizes(other));
}

TEST_F(AnySizes, AlphaAndBetaAreArguments) {
  parse(Signals(2, 9), "--alpha 2 --beta 3");
  ASSERT_EQ(convCompile(device, problem, options, &other), ConvStatusSuccess);
  for (std::array<double, 2> blend : {std::array{1.0, 1.0}, {-0.5, 8}}) {
    Signals signals(3, 20);
    ASSERT_EQ(signals.runBy(other, blend.data()), ConvStatusSuccess) << convGetLastError();
    EXPECT_EQ(signals.y, signals.expected(blend[0], blend[1]));
  }
  Signals signals(1, 4);
  ASSERT_EQ(signals.runBy(other), ConvStatusSuccess);
  EXPECT_EQ(signals.y, signals.expected(2, 3));
  EXPECT_EQ(convCountVariants(other), 1);
  EXPECT_TRUE(failsWith(signals.runBy(other, std::array{2.0, 0.0}.data()), "to read its result"));
  EXPECT_TRUE(failsWith(signals.runBy(other, std::array{1e300, 1.0}.data()), "finite in f32"));
  EXPECT_TRUE(failsWith(signals.runBy(open, std::array{2.0, 0.0}.data()), "takes no alpha"));
}

TEST_F(AnySizes, ImmediateCallsTakeTheirOwnSizesAndFactors) {
  for (const ConvOptions *given : std::array<ConvOptions *, 2>{options, nullptr})
    for (auto [length, alpha, beta] : {std::tuple(9, 2, 3), {9, 4, 1}, {30, -1, 0}, {31, 1, 0}}) {
      Signals signals(2, length);
      parse(signals, conv::concat("--alpha ", alpha, " --beta ", beta));
      int64_t bytes = 0;
      ASSERT_EQ(convGetRunWorkspace(device, problem, given, &bytes), ConvStatusSuccess);
      std::vector<char> workspace(bytes);
      ASSERT_EQ(convRunProblem(device, problem, given, signals.buffers.data(), 3, workspace.data(),
                               bytes, nullptr),
                ConvStatusSuccess);
      EXPECT_EQ(signals.y, signals.expected(alpha, beta));
    }
}

TEST_F(AnySizes, ThreadsShareOneCompile) {
  std::vector<std::jthread> threads;
  for (int64_t batch : {1, 2, 3, 4})
    threads.emplace_back([this, batch] {
      Signals signals(batch, 50);
      EXPECT_EQ(signals.runBy(open), ConvStatusSuccess);
      EXPECT_EQ(signals.y, signals.expected());
    });
  threads.clear();
  EXPECT_EQ(convCountVariants(open), 1);
}

} // namespace

namespace conv {

/// No test on the CPU can afford a size that needs the last class.
TEST(SizeClasses, TheKernelsWithWideIndicesAreRightAtSmallSizes) {
  std::shared_ptr<Device> device = Device::open("cpu");
  for (const Call &call : callsOf("conv -n 3 -c 8 -H 11 -W 9 -k 8 -p 1 -u 2 -F 0")) {
    GeneralSource source(call, {{}, device->target()});
    std::optional<Executable> wide = source.variantOf(source.allClasses().back(), device.get());
    if (!wide)
      FAIL() << "it has no kernel";
    EXPECT_TRUE(wide->takes(Extents{1000, 1000, 1000}));
    double bound = errorBound(call, Math(), Algorithm::ImplicitGEMM);
    EXPECT_EQ(Trial(call, *device).verify(*device->load(wide->at(source.sample)), bound).fault, "");
  }
}

TEST(SizeClasses, ALayerHasAtMostSixBesideTheEmptyBatch) {
  for (const char *target : {"cpu", "sm_90a", "gfx942"})
    for (const char *line : {"convfp16 -F 1", "convfp16 -I NHWC -O NHWC -F 4",
                             "convfp16 -c 32 -g 32 -x 7 -q 3 -F 1"}) {
      GeneralSource source(callsOf(line).front(), {{}, Target::parse(target)});
      EXPECT_LE(std::ranges::count_if(source.allClasses(), &SizeClass::number), 6);
    }
}

TEST(SizeClasses, ANarrowImageUnderALongDepthwiseFilterHasAVariantThatTakesNoWiderOne) {
  Call call = callsOf("convfp16 -c 32 -g 32 -x 31 -q 15 -I NHWC -O NHWC -F 1").front();
  GeneralSource source(call, {{}, Target::parse("sm_90a")});
  Extents narrow{1000, 32, 32}, wide{1000, 32, 33};
  EXPECT_NE(source.classOf(narrow), source.classOf(wide));
  Executable variant = source.variantFor(narrow, nullptr).first;
  EXPECT_TRUE(variant.takes(narrow));
  EXPECT_FALSE(variant.takes(wide));
}

} // namespace conv
