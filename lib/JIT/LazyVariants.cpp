// Variants that are compiled when a call first needs them.
#include "conv/JIT/AnySizes.h"

#include <map>
#include <mutex>

namespace conv {
namespace {

class LazyVariants final : public Variants {
public:
  LazyVariants(GeneralSource source, Device &device) : source(std::move(source)), device(device) {}

  const LoadedExecutable &codeFor(std::span<const int64_t> sizes) const override {
    for (std::optional tried = source.classOf(sizes); tried; tried = source.classAfter(*tried)) {
      const LoadedExecutable *code =
          filled(general, *tried, [&] { return source.variantOf(*tried, &device); });
      if (code && code->executable.takes(sizes))
        return *code;
    }
    return *filled(exact, Extents(sizes.begin(), sizes.end()),
                   [&] { return std::optional(source.exactVariantOf(sizes, &device)); });
  }

  Executable whole() const override { return source.whole(&device); }

  std::vector<const LoadedExecutable *> loaded() const override {
    std::scoped_lock lock(guard);
    return all;
  }

private:
  /// Each has a lock of its own, so that one compile holds up no call of another variant.
  struct Slot {
    std::mutex guard;
    bool isFilled = false;
    std::unique_ptr<LoadedExecutable> code;
  };

  template <class Key, class Make>
  const LoadedExecutable *filled(std::map<Key, Slot> &slots, const Key &key,
                                 const Make &make) const {
    std::unique_lock lock(guard);
    Slot &slot = slots[key];
    lock.unlock();
    std::scoped_lock filling(slot.guard);
    if (!slot.isFilled)
      if (std::optional<Executable> made = make()) {
        slot.code = device.load(std::move(*made));
        lock.lock();
        all.push_back(slot.code.get());
      }
    slot.isFilled = true;
    return slot.code.get();
  }

  GeneralSource source;
  Device &device;
  mutable std::mutex guard;
  mutable std::map<SizeClass, Slot> general;
  mutable std::map<Extents, Slot> exact;
  mutable std::vector<const LoadedExecutable *> all;
};

} // namespace

std::unique_ptr<Variants> compileOnDemand(GeneralSource source, Device &device) {
  return std::make_unique<LazyVariants>(std::move(source), device);
}

} // namespace conv
