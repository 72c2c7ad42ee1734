// What a runtime call hands to the runtime, beside its buffers.
#pragma once

#include "conv/Dialect/Conv/ConvOps.h"
#include "conv/Runtime/Executable.h"

#include <memory>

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
  /// If the filter is a constant of the module, and code that is compiled ahead may be tied to it.
  uint64_t filterFingerprint = 0;
  /// Payloads of one source may share it, and then compile once.
  std::shared_ptr<Executable> compiled = std::make_shared<Executable>();

private:
  TargetAttr target;
};

} // namespace conv
