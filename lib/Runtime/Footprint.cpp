#include "conv/Runtime/Footprint.h"

#include <array>
#include <numeric>
#include <span>

namespace conv {
namespace {

/// The numbers that are a sum of one offset of each run.
class OffsetSums {
public:
  static constexpr size_t kMostRuns = 24;

  /// The runs come by rising stride, after one of single bytes.
  explicit OffsetSums(std::span<const Footprint::Run> runs) {
    for (const Footprint::Run &run : runs) {
      Footprint::Run *last = size > 0 ? &levels.at(size - 1).run : nullptr;
      // A run whose gaps the one before it fills only makes that one longer.
      if (last && run.stride % last->stride == 0 && last->count + 1 >= run.stride / last->stride)
        last->count =
            saturatingAdd(last->count, saturatingMultiply(run.count, run.stride / last->stride));
      else
        levels.at(size++).run = run;
    }
    for (size_t i = 1; i < size; ++i) {
      const Level &below = levels.at(i - 1);
      levels.at(i).reachBelow =
          saturatingAdd(below.reachBelow, saturatingMultiply(below.run.count, below.run.stride));
      levels.at(i).pitch = std::gcd(below.pitch, levels.at(i).run.stride);
    }
  }

  bool mayHold(int64_t sum) { return mayHold(sum, size - 1); }

private:
  struct Level {
    Footprint::Run run{};
    int64_t reachBelow = 0;
    /// What divides the strides of this run and of those below it, but for the single bytes.
    int64_t pitch = 0;
  };

  /// Tries the offsets of the longest stride that leave a sum within reach of the others. Where
  /// views are cut from one tensor, those are one or two.
  bool mayHold(int64_t sum, size_t top) {
    const auto &[run, reachBelow, pitch] = levels.at(top);
    if (top == 0)
      return sum <= run.count;
    if (sum % pitch > levels.front().run.count)
      return false;
    int64_t last = std::min(sum / run.stride, run.count);
    for (int64_t i = std::max<int64_t>(ceilDiv(sum - reachBelow, run.stride), 0); i <= last; ++i)
      if (--triesLeft < 0 || mayHold(sum - i * run.stride, top - 1))
        return true;
    return false;
  }

  std::array<Level, kMostRuns> levels;
  size_t size = 0;
  int64_t triesLeft = 1 << 20;
};

} // namespace

Footprint::Footprint(const Tensor &tensor) : alignment(tensor.alignment) {
  if (tensor.elements() == 0)
    return;
  int64_t size = bytesOf(tensor.type);
  bytes = tensor.reach() * size + Interval{0, size - 1};
  runs.push_back({1, saturatingMultiply(size, tensor.channelBlock) - 1});
  for (size_t dim = 0; dim < tensor.rank(); ++dim) {
    int64_t steps = ceilDiv(tensor.extents[dim], dim == 1 ? tensor.channelBlock : 1);
    if (steps > 1 && tensor.strides[dim] != 0)
      runs.push_back({saturatingMultiply(std::abs(tensor.strides[dim]), size), steps - 1});
  }
  std::ranges::sort(runs, {}, &Run::stride);
}

void Footprint::cover(int64_t packedBytes) {
  bytes = {0, packedBytes - 1};
  runs.assign(1, {1, packedBytes - 1});
}

bool Footprint::overlaps(const void *address, const Footprint &other,
                         const void *otherAddress) const {
  int64_t distance = reinterpret_cast<intptr_t>(otherAddress) - reinterpret_cast<intptr_t>(address);
  Interval theirs = other.bytes + Interval{distance, distance};
  if (isEmpty() || other.isEmpty() || theirs.high < bytes.low || bytes.high < theirs.low)
    return false;
  std::array<Run, OffsetSums::kMostRuns> both{};
  if (runs.size() + other.runs.size() > both.size())
    return true;
  // A shared byte is as far above our lowest as our runs say, and below their highest as theirs do.
  auto merged = std::ranges::merge(runs, other.runs, both.begin(), {}, &Run::stride, &Run::stride);
  return OffsetSums({both.begin(), merged.out}).mayHold(saturatingAdd(theirs.high, -bytes.low));
}

} // namespace conv
