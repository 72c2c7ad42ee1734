// The values that a kernel takes at its launch: formulas of the call's sizes, and alpha and beta.
#pragma once

#include "conv/CodeGen/Code.h"
#include "conv/Plan/Nest.h"
#include "conv/Runtime/Executable.h"

#include <map>

namespace conv {

/// Gathers the arguments of the kernel that this thread writes while it lives. An `Index` that is a
/// bare formula belongs to no `Code`, and finds its kernel here.
class Arguments {
public:
  explicit Arguments(const Nest &nest);
  Arguments(const Arguments &) = delete;
  Arguments &operator=(const Arguments &) = delete;
  ~Arguments();

  static Arguments &current();

  /// To be called once the kernel's function has its other parameters, with `buffers` buffers.
  void attach(Code &kernel, mlir::Block &entryBlock, size_t buffers);
  Code &code() const { return *written; }

  /// 32 for a range that fits them, if need be by a limit on the call's sizes, and else 64.
  unsigned bitsFor(const SizeRange &range);
  Value valueOf(const Size &size, unsigned bits);
  /// `dividend` must not be negative.
  Value divide(Value dividend, const Size &divisor);
  /// Alpha for 0 and beta for 1, as an f32 or an i32.
  Value factor(int64_t number, mlir::Type type);

  /// Tells `launch` what the kernel has come to take, and to assume.
  void complete(Launch &launch, const Target &target) const;

private:
  Value wordOf(const KernelArgument &argument, unsigned bits);
  void assumeNarrow(const Size &size);

  Arguments *outer;
  /// Whether the tensors are typically small enough for offsets of 32 bits.
  bool isNarrow = true;
  Code *written = nullptr;
  mlir::Block *entry = nullptr;
  size_t firstWord = 0;
  std::vector<KernelArgument> taken;
  Values words;
  /// Formulas with the same largest term share a limit: for each term, the largest coefficient.
  std::map<uint64_t, std::map<uint64_t, std::pair<Size, int64_t>>> ceilings;
};

} // namespace conv
