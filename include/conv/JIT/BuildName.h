// Telling one build of the compiler from another.
#pragma once

#include <string>

namespace conv {

/// Changes with every change to the compiler, or to its LLVM.
const std::string &buildName();

} // namespace conv
