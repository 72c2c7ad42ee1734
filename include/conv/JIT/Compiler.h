// Compiling in process. The tools, the C API and Python all come through here, and this goes
// through the passes of `--conv-pipeline`. Any number of threads may compile at once.
#pragma once

#include "conv/Problem/AnySizes.h"
#include "conv/Problem/Environment.h"
#include "conv/Runtime/Device.h"
#include "conv/Solvers/Selection.h"

namespace conv {

/// What a user may set, whatever the device.
struct Settings {
  Math math;
  Preferences preferences;
  /// Holds the find-db and the kernel cache. If it is empty, they live in memory.
  std::string cacheDirectory = Environment::get().cacheDirectory;

  /// A folder of assembly kernels to use instead of ours, or nothing.
  std::string kernelPath;
  /// It is for the callers of `compile`, which itself goes by the source.
  Shapes shapes = Shapes::Exact;

  std::string findDbFolder() const;
  bool operator==(const Settings &) const = default;
};

struct CompileOptions : Settings {
  Target target;

  /// With the switches of the environment.
  static CompileOptions of(const Settings &settings, Target target);
};

/// MLIR text or bytecode, and the name that messages call it by.
struct Source {
  std::string text;
  std::string name;
};

/// The conv-dialect function of `call`. Its parameters are the inputs, the bias if there is one,
/// and the result.
Source sourceOf(const Call &call);
/// The same whatever alpha and beta are, but for 1 and 0: its kernels take them as arguments.
Source sourceWithFactorsOf(const Call &call);
/// `Executable::factors` for the code of that source.
std::vector<double> factorsOf(const Call &call);

/// The problem that solvers see in `call`, whose bias and old result are epilogue operands.
Problem problemOf(const Call &call);

/// Compiles the function named `entry` or, if that is empty, the only one with conv ops.
Executable compile(const Source &source, std::string_view entry, const CompileOptions &options);

/// The same for the only function, with what `device` makes of the code.
Executable compileFor(Device &device, const Source &source, const CompileOptions &options);

/// That function alone, with a solver and a config on each op.
Source withChoices(const Source &source, std::string_view entry, const CompileOptions &options);

/// The PTX or the CPU assembly of every kernel.
std::string compileToAssembly(const Source &source, const CompileOptions &options);

} // namespace conv
