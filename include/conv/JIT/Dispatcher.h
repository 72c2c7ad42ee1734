// From a call to its loaded code, for callers who keep no executables of their own.
#pragma once

#include "conv/JIT/Solutions.h"

#include <shared_mutex>
#include <unordered_map>

namespace conv {

/// Narrows the settings' choice to one solver or one algorithm.
struct Pick {
  const Solver *solver = nullptr;
  std::optional<Algorithm> algorithm;

  void narrow(Preferences &preferences) const;
  bool operator==(const Pick &) const = default;
};

/// Any number of threads may share one. It must not outlive its device.
class Dispatcher {
public:
  explicit Dispatcher(Device &device) : device(device) {}

  /// Builds the code on the first call. Later calls allocate nothing.
  const LoadedExecutable &codeFor(const Call &call, const Settings &settings, const Pick &pick);
  /// Makes the next call choose anew, as it should after a Find.
  void forget(const Call &call);

private:
  struct Entry {
    Call call;
    Settings settings;
    Pick pick;
    const LoadedExecutable *code;
  };

  const LoadedExecutable *lookUp(const Call &call, const Settings &settings,
                                 const Pick &pick) const;

  Device &device;
  std::shared_mutex guard;
  std::unordered_multimap<size_t, Entry> entries;
  /// By their bytes. Never unloaded, since a captured graph may launch a kernel at any time.
  std::unordered_map<std::string, std::unique_ptr<LoadedExecutable>> loaded;
};

} // namespace conv
