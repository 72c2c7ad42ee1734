// The library within a host's limits. Each test that sets one runs in a process of its own.
#include "CapiSupport.h"
#include "Support.h"
#include "conv/JIT/Compiler.h"

#include <filesystem>
#include <fstream>
#include <functional>
#include <sys/resource.h>

namespace conv {
namespace {

/// A layer of the C API with its buffers, on the CPU.
struct HostedLayer {
  explicit HostedLayer(int filters = 2) {
    std::string line = "conv -n 1 -c 1 -_ 1 -W 2048 -x 1 -F 1 -k " + std::to_string(filters);
    EXPECT_EQ(convParseProblem(line.c_str(), &problem), ConvStatusSuccess);
    y.resize(x.size() * filters);
    w.resize(filters, 2);
  }
  HostedLayer(const HostedLayer &) = delete;
  HostedLayer &operator=(const HostedLayer &) = delete;
  ~HostedLayer() { convDestroyProblem(problem); }

  static ConvDevice *device() {
    static ConvDevice *opened = nullptr;
    if (!opened)
      convOpenDevice("cpu", 0, &opened);
    return opened;
  }

  ConvStatus run(const ConvOptions *options = nullptr) {
    std::array<void *, 3> buffers{x.data(), w.data(), y.data()};
    y.back() = 0;
    ConvStatus status = convRunProblem(device(), problem, options, buffers.data(), 3,
                                       workspace.data(), std::ssize(workspace), nullptr);
    EXPECT_EQ(y.back(), status == ConvStatusSuccess ? 6 : 0);
    return status;
  }

  ConvProblem *problem = nullptr;
  std::vector<float> x = std::vector<float>(2048, 3), w, y;
  std::vector<char> workspace = std::vector<char>(1 << 20);
};

class Host : public testing::Test {
protected:
  void SetUp() override {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    std::filesystem::remove_all(folder);
    ASSERT_EQ(convCreateOptions(&cached), ConvStatusSuccess);
  }
  void TearDown() override {
    convDestroyOptions(cached);
    std::filesystem::remove_all(folder);
  }

  static void expectToSurvive(const std::function<void()> &work) {
    constexpr int kSurvived = 42;
    EXPECT_EXIT((work(), std::_Exit(HasFailure() ? 1 : kSurvived)),
                testing::ExitedWithCode(kSurvived), "");
  }

  static void limit(int resource, rlim_t value) {
    rlimit limits{};
    getrlimit(resource, &limits);
    limits.rlim_cur = std::min(value, limits.rlim_max);
    ASSERT_EQ(setrlimit(resource, &limits), 0);
  }

  const ConvOptions *withCache() {
    EXPECT_EQ(convSetOption(cached, "cache-dir", folder.c_str()), ConvStatusSuccess);
    return cached;
  }

  std::string folder = testing::TempDir() + "conv-host-" +
                       testing::UnitTest::GetInstance()->current_test_info()->name();
  ConvOptions *cached = nullptr;
};

TEST_F(Host, LinkingPastTheLimitOnFileSizesIsAnError) {
  expectToSurvive([] {
    Source source = sourceOf(callsOf("conv -n 1 -c 1 -k 1 -H 4 -W 4 -F 1").front());
    auto build = [&] { compile(source, "", CompileOptions::of({}, Target::parse("gfx906"))); };
    for (rlim_t bytes : {1024, 8192}) {
      limit(RLIMIT_FSIZE, bytes);
      EXPECT_TRUE(refuses(build, "File too large"));
    }
    limit(RLIMIT_FSIZE, RLIM_INFINITY);
    build();
  });
}

TEST_F(Host, TheCacheAndItsWarningRaiseNoSignal) {
  expectToSurvive([&] {
    limit(RLIMIT_FSIZE, 0);
    EXPECT_EQ(HostedLayer().run(withCache()), ConvStatusSuccess);
  });
}

#ifndef CONV_SANITIZED
TEST_F(Host, CompilingWithLittleAddressSpaceIsAnError) {
  expectToSurvive([] {
    HostedLayer layer;
    HostedLayer::device();
    for (rlim_t left : {1 << 20, 4 << 20, 7 << 20}) {
      rlim_t pages = 0;
      std::ifstream("/proc/self/statm") >> pages;
      limit(RLIMIT_AS, pages * 4096 + left);
      EXPECT_EQ(layer.run(), ConvStatusAllocFailed);
    }
    limit(RLIMIT_AS, RLIM_INFINITY);
    EXPECT_EQ(layer.run(), ConvStatusSuccess);
  });
}

TEST_F(Host, AThreadWithASmallStackCompiles) {
  auto work = [](void *) -> void * {
    HostedLayer layer;
    ConvDevice *device = HostedLayer::device();
    std::string text = sourceOf(callsOf("conv -F 2").front()).text, verdicts;
    ConvExecutable *executable = nullptr;
    ConvSolution best{};
    size_t count = 0;
    EXPECT_EQ(layer.run(), ConvStatusSuccess);
    EXPECT_EQ(convExplain(device, layer.problem, nullptr, append, &verdicts), ConvStatusSuccess);
    EXPECT_EQ(convFind(device, layer.problem, nullptr, 0, 1, &best, &count), ConvStatusSuccess);
    EXPECT_TRUE(failsWith(convCompileModule(device, "(", 1, nullptr, nullptr, &executable), "1:1"));
    EXPECT_EQ(convCompileModule(device, text.data(), text.size(), nullptr, nullptr, &executable),
              ConvStatusSuccess);
    return nullptr;
  };
  expectToSurvive([&] {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 << 10);
    pthread_t thread{};
    ASSERT_EQ(pthread_create(&thread, &attributes, work, nullptr), 0);
    pthread_join(thread, nullptr);
  });
}
#endif

TEST_F(Host, ALocaleThatGroupsDigitsChangesNoKey) {
  struct Grouping : std::numpunct<char> {
    std::string do_grouping() const override { return "\3"; }
    char do_decimal_point() const override { return ';'; }
  };
  auto filesAfterCompiling = [&] {
    ConvExecutable *executable = nullptr;
    EXPECT_EQ(convCompile(HostedLayer::device(), HostedLayer().problem, withCache(), &executable),
              ConvStatusSuccess);
    convDestroyExecutable(executable);
    return std::distance(std::filesystem::directory_iterator(folder + "/kernels"), {});
  };
  auto files = filesAfterCompiling();
  std::locale before = std::locale::global({std::locale::classic(), new Grouping});
  EXPECT_EQ(filesAfterCompiling(), files);
  EXPECT_NE(driverLineOf(callsOf("conv -c 2048").front()).find("-c 2048 "), std::string::npos);
  std::locale::global(before);
}

} // namespace
} // namespace conv
