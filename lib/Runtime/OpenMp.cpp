// A host's OpenMP runtime as a pool. GNU's, LLVM's and Intel's all have GNU's entry points.
#include "conv/Problem/Error.h"
#include "conv/Runtime/ThreadPool.h"

#include <dlfcn.h>

namespace conv {

HostPool openMpTeam(const char *library, int (*teamSize)()) {
  // The handle is kept, so that the runtime stays loaded.
  void *scope = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  if (!scope)
    throw Error(Status::NotInitialized, "the library '", library, "' is not loaded");
  auto *parallel = reinterpret_cast<void (*)(HostPool::Work, void *, unsigned, unsigned)>(
      dlsym(scope, "GOMP_parallel"));
  if (!teamSize)
    teamSize = reinterpret_cast<int (*)()>(dlsym(scope, "omp_get_max_threads"));
  if (!parallel || !teamSize)
    throw Error(Status::NotInitialized, library ? library : "the process",
                " links no OpenMP runtime");
  // Always the whole team: GNU's runtime ends the threads that a smaller one leaves out.
  return {.size = teamSize, .run = [=](int /*wanted*/, HostPool::Work work, void *job) {
            parallel(work, job, teamSize(), /*flags=*/0);
          }};
}

} // namespace conv
