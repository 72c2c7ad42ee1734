// From a call to its loaded code, for callers who keep no executables of their own.
#pragma once

#include "conv/JIT/Solutions.h"
#include "conv/Runtime/KeptCode.h"
#include "conv/Runtime/Variants.h"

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
  std::shared_ptr<KeptCode> codeFor(const Call &call, const Settings &settings, const Pick &pick);
  /// The general kernels of the call's layer, whatever its sizes, alpha and beta; or null if it
  /// can have none. They stay loaded.
  const Variants *variantsFor(const Call &call, const Settings &settings);
  /// To be called before each run. Unless `stream` is being captured, unloads what is too much.
  void noteRun(KeptCode &code, void *stream);
  /// Makes the next call choose anew, as it should after a Find.
  void forget(const Call &call);

private:
  struct Entry {
    Call call;
    Settings settings;
    Pick pick;
    std::weak_ptr<KeptCode> code;
  };

  struct Layer {
    Call call;
    Settings settings;
    std::unique_ptr<Variants> variants;
  };

  std::shared_ptr<KeptCode> lookUp(const Call &call, const Settings &settings,
                                   const Pick &pick) const;

  Device &device;
  std::shared_mutex guard;
  std::unordered_multimap<size_t, Entry> entries;
  std::unordered_multimap<size_t, Layer> layers;
  /// By their bytes.
  std::unordered_map<std::string, std::shared_ptr<KeptCode>> loaded;
  std::atomic<bool> isOverLimit = false;
};

} // namespace conv
