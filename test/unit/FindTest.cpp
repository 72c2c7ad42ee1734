#include "Support.h"
#include "conv/JIT/Solutions.h"

namespace conv {
namespace {

constexpr double kCalmUs = 1e6;

/// The CPU, with a clock by which everything takes `kCalmUs`, or twice that during a first burst.
class DisturbedDevice final : public Device {
public:
  explicit DisturbedDevice(int burst) : burst(burst) { described = cpu->target(); }

  double timeUs(const std::function<void()> &work) override {
    work();
    return burst-- > 0 ? 2 * kCalmUs : kCalmUs;
  }

  int64_t freeBytes() const override { return cpu->freeBytes(); }
  Allocation allocate(int64_t bytes) override { return cpu->allocate(bytes); }
  void copyIn(void *to, const void *from, size_t bytes) override { cpu->copyIn(to, from, bytes); }
  void copyOut(void *to, const void *from, size_t bytes) override { cpu->copyOut(to, from, bytes); }
  void synchronize(void * /*stream*/) override {}
  std::unique_ptr<LoadedExecutable> load(Executable code) override {
    return cpu->load(std::move(code));
  }

private:
  std::shared_ptr<Device> cpu = Device::open("cpu");
  int burst;
};

TEST(Find, ABurstOfOtherWorkDoesNotDisplaceTheFavourite) {
  Call call = callsOf("conv -n 2 -c 8 -H 9 -W 9 -k 8 -F 1").front();
  // As long as the first batch takes, or a part of it.
  DisturbedDevice device(16);
  CompileOptions options{{}, device.target()};
  Solution favourite = solutionsOf(call, options).front();
  Solution found = find(call, options, device, /*isExhaustive=*/true).front();
  EXPECT_EQ(found.solver, favourite.solver);
  EXPECT_EQ(found.config, favourite.config);
  EXPECT_EQ(found.timeUs, kCalmUs);
}

} // namespace
} // namespace conv
