#include "conv/Runtime/Variants.h"

#include <utility>

namespace conv {
namespace {

class SavedVariants final : public Variants {
public:
  SavedVariants(Device &device, Executable whole) {
    std::vector<Executable> rest = std::exchange(whole.variants, {});
    variants.push_back(device.load(std::move(whole)));
    for (Executable &variant : rest)
      variants.push_back(device.load(std::move(variant)));
  }

  const LoadedExecutable &codeFor(std::span<const int64_t> sizes) const override {
    for (const auto &variant : variants)
      if (variant->executable.takes(sizes))
        return *variant;
    // The last has the widest range, but the first may take the empty batch.
    const LoadedExecutable &last = *variants.back();
    std::vector<Interval> ranges = last.executable.sizeRanges;
    ranges[0].low = variants.front()->executable.sizeRanges[0].low;
    checkSizesWithin(sizes, ranges);
    last.executable.checkSizes(sizes);
    return last;
  }

  Executable whole() const override {
    Executable first = variants.front()->executable;
    for (const auto &variant : std::span(variants).subspan(1))
      first.variants.push_back(variant->executable);
    return first;
  }

  std::vector<const LoadedExecutable *> loaded() const override {
    std::vector<const LoadedExecutable *> all(variants.size());
    std::ranges::transform(variants, all.begin(), [](const auto &it) { return it.get(); });
    return all;
  }

private:
  std::vector<std::unique_ptr<LoadedExecutable>> variants;
};

} // namespace

std::unique_ptr<Variants> loadVariants(Device &device, Executable whole) {
  return std::make_unique<SavedVariants>(device, std::move(whole));
}

} // namespace conv
