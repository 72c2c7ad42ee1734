// Compiling in process. The tools, the C API and Python all come through here, and this goes
// through `--conv-pipeline`. Any number of threads may compile at once.
#pragma once

#include "conv/Runtime/Executable.h"
#include "conv/Solvers/Selection.h"

namespace conv {

struct CompileOptions {
  Target target;
  Math math = Math::Strict;
  Preferences preferences;
};

/// MLIR text or bytecode, and the name that messages call it by.
struct Source {
  std::string text;
  std::string name;
};

/// The conv-dialect function of `call`. Its parameters are the inputs, the bias if there is one,
/// and the result.
Source sourceOf(const Call &call);

/// The problem that solvers see in `call`, whose bias and old result are epilogue operands.
Problem problemOf(const Call &call);

/// Compiles the function named `entry` or, if that is empty, the only one with conv ops.
Executable compile(const Source &source, std::string_view entry, const CompileOptions &options);

/// The PTX or the CPU assembly of every kernel.
std::string compileToAssembly(const Source &source, const CompileOptions &options);

} // namespace conv
