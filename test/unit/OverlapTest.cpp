#include "CapiSupport.h"
#include "conv/Problem/Elements.h"
#include "conv/Runtime/Footprint.h"

#include <numeric>
#include <random>
#include <set>

namespace conv {

static std::set<int64_t> everyByteOf(const Tensor &tensor, int64_t start) {
  std::set<int64_t> bytes;
  Extents index(tensor.rank(), 0);
  for (bool more = tensor.elements() > 0; more; more = advance(index, tensor.extents))
    for (int64_t byte = 0, size = bytesOf(tensor.type); byte < size; ++byte)
      bytes.insert(start + byte +
                   size *
                       std::inner_product(index.begin(), index.end(), tensor.strides.begin(), 0L));
  return bytes;
}

TEST(Overlap, IsExactlyASharedByte) {
  // NOLINTNEXTLINE(bugprone-random-generator-seed): a failure must repeat.
  std::mt19937 source(0);
  auto between = [&](int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(source);
  };
  auto draw = [&] {
    Tensor tensor{kElementTypes.at(between(0, 3)).type};
    for (int64_t rank = between(0, 4); rank > 0; --rank) {
      tensor.extents.push_back(between(0, 20) == 0 ? 0 : between(1, 4));
      tensor.strides.push_back(between(-6, 12) * between(1, 4));
    }
    return tensor;
  };
  std::array<char, 128> memory{};
  int overlaps = 0;
  for (int round = 0; round < 20'000; ++round) {
    Tensor a = draw(), b = draw();
    int64_t start = between(0, memory.size() - 1);
    std::set<int64_t> theirs = everyByteOf(b, start);
    bool shares =
        std::ranges::any_of(everyByteOf(a, 64), [&](auto it) { return theirs.count(it); });
    ASSERT_EQ(Footprint(a).overlaps(&memory.at(64), Footprint(b), &memory.at(start)), shares)
        << round;
    overlaps += shares ? 1 : 0;
  }
  EXPECT_GT(overlaps, 2000);
}

TEST(Overlap, LargeInterleavedViewsAreToldApart) {
  constexpr int64_t kSide = 4001, kChannels = 96, kRow = kSide * kChannels;
  Footprint some({ElementType::F32, {64, 32, kSide, kSide}, {kSide * kRow, 1, kRow, kChannels}});
  Footprint sparse(
      {ElementType::F32, {64, 64, 1333, 572}, {kSide * kRow, 1, 3 * kRow, 7 * kChannels}});
  std::array<float, kChannels> pixel{};
  EXPECT_FALSE(some.overlaps(pixel.data(), sparse, &pixel[32]));
  EXPECT_TRUE(some.overlaps(pixel.data(), sparse, &pixel[31]));
}

static ConvStatus runOnCpu(const char *line, std::array<void *, 3> buffers) {
  ConvDevice *device = nullptr;
  ConvProblem *problem = nullptr;
  convOpenDevice("cpu", 0, &device);
  convParseProblem(line, &problem);
  ConvStatus status =
      convRunProblem(device, problem, nullptr, buffers.data(), 3, nullptr, 0, nullptr);
  convDestroyProblem(problem);
  convCloseDevice(device);
  return status;
}

TEST(Overlap, AResultMayLieBetweenTheElementsOfItsInputButNotOnThem) {
  const char *line = "conv -_ 1 -n 1 -c 1 -k 1 -W 3 -x 1 -F 1 --alignment 4 --in_strides 9,9,2 "
                     "--out_strides 9,9,2";
  std::array<float, 8> memory{1, 0, 2, 0, 3};
  float twice = 2;
  EXPECT_TRUE(failsWith(runOnCpu(line, {memory.data(), &twice, &memory[2]}),
                        "buffer 2 is written, but overlaps buffer 0"));
  EXPECT_EQ(runOnCpu(line, {memory.data(), &twice, &memory[1]}), ConvStatusSuccess);
  EXPECT_EQ(memory, (std::array<float, 8>{1, 2, 2, 4, 3, 6}));
}

TEST(Overlap, AnEmptyBatchNeedsNoPointers) {
  const std::string line = "conv -_ 1 -n 0 -c 1 -k 1 -W 4 -x 1 --extended 1 --alignment 4 -F ";
  float filter = 7;
  EXPECT_EQ(runOnCpu((line + "1").c_str(), {nullptr, &filter, nullptr}), ConvStatusSuccess);
  EXPECT_EQ(runOnCpu((line + "4").c_str(), {nullptr, nullptr, &filter}), ConvStatusSuccess);
  EXPECT_EQ(filter, 0);
}

} // namespace conv
