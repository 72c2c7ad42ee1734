// The library within a host's limits. Each test that sets one runs in a process of its own.
#include "CapiSupport.h"
#include "Support.h"
#include "common/Simulator.h"
#include "conv/JIT/Dispatcher.h"

#include <dlfcn.h>
#include <filesystem>
#include <fstream>
#include <functional>
#include <sys/resource.h>
#include <thread>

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
    unsetenv("CONV_LOADED_LIMIT");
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
    text.insert(0, "\ufeff");
    EXPECT_EQ(convRunPasses(text.data(), text.size(), "conv-pipeline", append, &verdicts),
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

int64_t pagesOfLoadedCode() {
  int64_t pages = 0;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);)
    if (line.ends_with("r-xp 00000000 00:00 0 ") || line.ends_with("r-xp 00000000 00:00 0"))
      pages += (std::stoll(line.substr(line.find('-') + 1), nullptr, 16) -
                std::stoll(line, nullptr, 16)) /
               4096;
  return pages;
}

TEST_F(Host, LoadedCodeIsBounded) {
  setenv("CONV_LOADED_LIMIT", "2", /*overwrite=*/1);
  expectToSurvive([] {
    for (int filters : {1, 2, 3, 4, 5, 6, 7, 8, 1})
      EXPECT_EQ(HostedLayer(filters).run(), ConvStatusSuccess);
    EXPECT_GE(pagesOfLoadedCode(), 2);
    EXPECT_LT(pagesOfLoadedCode(), 8);
  });
}

/// Calls `work` while the simulator captures `stream`.
void whileCaptured(void *stream, const std::function<void()> &work) {
  void *hip = dlopen("libamdhip64.so.7", RTLD_NOW | RTLD_NOLOAD), *graph = nullptr;
  reinterpret_cast<int (*)(void *, int)>(dlsym(hip, "hipStreamBeginCapture"))(stream, 0);
  work();
  reinterpret_cast<int (*)(void *, void **)>(dlsym(hip, "hipStreamEndCapture"))(stream, &graph);
}

TEST_F(Host, CodeThatAGraphMayLaunchStaysLoaded) {
  setenv("CONV_LOADED_LIMIT", "1", /*overwrite=*/1);
  expectToSurvive([] {
    startSimulator("gfx906", /*foreignKernels=*/false);
    std::shared_ptr<Device> device = Device::open("gfx906");
    Dispatcher dispatcher(*device);
    int stream = 0;
    auto run = [&](int filters) -> std::weak_ptr<KeptCode> {
      Call call = callsOf(concat("conv -n 1 -c 1 -_ 1 -W 4 -x 1 -F 1 -k ", filters)).front();
      std::shared_ptr<KeptCode> code = dispatcher.codeFor(call, {}, {});
      dispatcher.noteRun(*code, &stream);
      return code;
    };
    std::weak_ptr<KeptCode> captured;
    whileCaptured(&stream, [&] { captured = run(1); });
    std::weak_ptr<KeptCode> older = run(2), newer = run(3);
    EXPECT_FALSE(captured.expired());
    EXPECT_TRUE(older.expired());
    EXPECT_FALSE(newer.expired());
  });
}

TEST_F(Host, HipWorkThatMayRunAtOnceSharesNoScratch) {
  expectToSurvive([] {
    startSimulator("gfx906", /*foreignKernels=*/false);
    std::shared_ptr<Device> device = Device::open("gfx906");
    constexpr int64_t kScratch = 4096;
    Executable executable{"gfx906"};
    executable.scratchBytes = kScratch;
    std::unique_ptr<LoadedExecutable> loaded = device->load(executable);
    auto scratchesAddedOn = [&](void *stream) {
      int64_t before = device->freeBytes();
      loaded->run({}, nullptr, stream);
      return (before - device->freeBytes()) / kScratch;
    };
    auto *perThread = std::bit_cast<void *>(size_t{2});
    EXPECT_EQ(scratchesAddedOn(perThread), 1);
    EXPECT_EQ(scratchesAddedOn(perThread), 0);
    std::thread([&] { EXPECT_EQ(scratchesAddedOn(perThread), 1); }).join();
    whileCaptured(perThread, [&] {
      EXPECT_EQ(scratchesAddedOn(perThread), 1);
      EXPECT_EQ(scratchesAddedOn(perThread), 0);
      EXPECT_TRUE(refuses([&] { device->allocate(1); }, "while a stream is captured"));
    });
  });
}

} // namespace
} // namespace conv
