#include "common/Simulator.h"

#include "conv/Problem/Error.h"
#include "conv/Problem/Target.h"

#include <dlfcn.h>
#include <filesystem>

namespace conv {

static const char *const kSimulatorName = "libamdhip64.so.7";

void startSimulator(const std::string &target, bool foreignKernels) {
  if (target.empty() || !Target::parse(target).isAmd())
    refuse("--simulate needs an AMD target, such as --target gfx906");
  if (!__builtin_cpu_supports("avx2"))
    refuse("the simulator needs a processor with AVX2");
  setenv("HIP_SIM_TARGET", target.c_str(), /*overwrite=*/1);
  setenv("HIP_SIM_STRICT", foreignKernels ? "0" : "1", /*overwrite=*/0);
  Dl_info own;
  dladdr(kSimulatorName, &own);
  std::filesystem::path library =
      std::filesystem::canonical(own.dli_fname).replace_filename("hip-sim") / kSimulatorName;
  if (!dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL))
    refuse("cannot load the simulator: ", dlerror());
}

static std::map<std::string, int64_t> takeCounts(const char *entry) {
  // The loader's path may have supplied the simulator, without `startSimulator`.
  static void *loaded = dlopen(kSimulatorName, RTLD_NOW | RTLD_NOLOAD);
  auto *take = reinterpret_cast<const char *(*)(int, int64_t *)>(dlsym(loaded, entry));
  std::map<std::string, int64_t> counts;
  int64_t count = 0;
  for (int kind = 0; const char *name = take(kind, &count); ++kind)
    counts[name] = count;
  return counts;
}

SimulatedCounts SimulatedCounts::take() {
  return {takeCounts("hipSimTakeCount"), takeCounts("hipSimTakeCost")};
}

} // namespace conv
