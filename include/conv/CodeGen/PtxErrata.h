// Rewrites of valid PTX that NVIDIA's assembler would get wrong.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <string>

namespace conv::ptx {

/// Makes every division by a constant end in a shift. From `mul.hi` and an `add`, the assemblers of
/// CUDA 12.9 and 13.0 make one instruction, and may then merge two of those whose addends differ.
/// LLVM brings in `mul.hi` as it selects instructions, so only its text shows them all.
std::string shiftHighProducts(llvm::StringRef code);

/// `mma.sync` has fp8 from PTX 8.4 on. Code without it keeps the version that older drivers load.
std::string raiseVersionForFloat8(std::string code);

} // namespace conv::ptx
