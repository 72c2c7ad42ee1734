// Compiling for a device that need not be present.
#pragma once

#include "conv/JIT/Compiler.h"

namespace conv {

/// All that a saved executable holds: if `entry` takes sizes, the variants of every range.
Executable compileAhead(const Source &source, std::string_view entry,
                        const CompileOptions &options);

} // namespace conv
