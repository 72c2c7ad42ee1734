// Writing a compiled function to files, for a program that runs it elsewhere.
#pragma once

#include "conv/Runtime/Executable.h"

namespace conv {

enum class Emission : uint8_t { Nothing, Executable, Kernels };

/// An executable is one file. Kernels are a folder of the manifest and its binaries.
void emitTo(const std::string &path, Emission kind, const Executable &executable);

} // namespace conv
