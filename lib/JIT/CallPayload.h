// What a runtime call hands to the runtime, beside its buffers.
#pragma once

#include "conv/Dialect/Conv/ConvOps.h"

namespace conv {

struct CallPayload {
  explicit CallPayload(CallOp call);

  /// The executable or, unless it can be compiled ahead, the source to specialise at run time.
  std::string bytes() const;

  /// A module whose one function does what the call does.
  std::string source;
  bool isCompiledAhead;
  /// Whether the destination is one of the inputs, and so is not passed again.
  bool isInPlace = false;

private:
  TargetAttr target;
};

} // namespace conv
