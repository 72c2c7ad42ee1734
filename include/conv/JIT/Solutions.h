// Immediate mode and Find: the ways to solve a call, and their code, through the caches.
#pragma once

#include "conv/JIT/Compiler.h"
#include "conv/Runtime/Device.h"

namespace conv {

/// A solver at its best config.
struct Solution {
  const Solver *solver = nullptr;
  std::string config;
  double timeUs = 0;
  bool isMeasured = false;
  int64_t workspaceBytes = 0;

  static Solution of(const Choice &choice);
};

/// Every solver's verdict on `problem`, with what the find-db knows.
std::vector<Verdict> verdictsOn(const Problem &problem, const CompileOptions &options);

/// One for each solver that may run, best first. Times nothing. If there is none, the error says
/// why.
std::vector<Solution> solutionsOf(const Call &call, const CompileOptions &options);

/// Times the configs that may win, on tensors of its own, and records them in the find-db. Returns
/// the fastest right solution of each algorithm, best first. What is recorded is not timed again.
std::vector<Solution> find(const Call &call, CompileOptions options, Device &device,
                           bool isExhaustive);

/// The code of one solution. Unless `isKept`, the kernel cache is neither read nor written.
Executable build(const Call &call, const Solution &solution, const CompileOptions &options,
                 Device &device, bool isKept = true);
/// The code of a function, as `compile` takes it.
Executable build(const Source &source, std::string_view entry, const CompileOptions &options,
                 Device &device);
/// Puts code that was built but not kept into the kernel cache.
void keep(const Call &call, const Solution &solution, const CompileOptions &options,
          const Executable &executable);

/// Builds the source of a runtime call for these buffers. `shapes` holds the extents and then the
/// strides of each.
Executable buildSpecialized(std::string_view text, std::span<void *const> buffers,
                            std::span<const int64_t> shapes);

} // namespace conv
