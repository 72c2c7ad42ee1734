// Code that stays loaded for callers who keep no executables of their own, up to a limit.
#pragma once

#include "conv/Problem/Environment.h"
#include "conv/Runtime/Device.h"

#include <atomic>
#include <chrono>

namespace conv {

struct KeptCode {
  explicit KeptCode(std::unique_ptr<LoadedExecutable> loaded) : loaded(std::move(loaded)) {
    noteUse();
  }
  void noteUse() { lastUse.store(std::chrono::steady_clock::now(), std::memory_order_relaxed); }

  std::unique_ptr<LoadedExecutable> loaded;
  std::atomic<std::chrono::steady_clock::time_point> lastUse;
  /// A graph may launch its kernels at any time, so it stays, and does not count.
  std::atomic<bool> isInGraph = false;
};

/// Drops the code longest unused from a map to `shared_ptr<KeptCode>`, down to the limit. Code that
/// someone else holds stays.
template <class Map> void dropSurplusCode(Map &kept) {
  std::vector<std::pair<std::chrono::steady_clock::time_point, typename Map::iterator>> idle;
  size_t count = 0;
  for (auto it = kept.begin(); it != kept.end(); ++it) {
    bool isIdle = it->second.use_count() == 1, counts = !it->second->isInGraph;
    count += counts ? 1 : 0;
    if (isIdle && counts)
      idle.emplace_back(it->second->lastUse, it);
  }
  std::ranges::sort(idle, {}, [](const auto &it) { return it.first; });
  for (size_t i = 0; i < idle.size() && count - i > Environment::get().loadedLimit; ++i)
    kept.erase(idle[i].second);
}

} // namespace conv
