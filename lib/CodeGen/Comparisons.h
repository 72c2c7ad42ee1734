// What the kernel ops of a module have to do with each other.
#pragma once

#include "conv/CodeGen/Kernel.h"
#include "conv/Dialect/Kernel/KernelOps.h"

namespace conv {

/// Pairs each op with the next, if neither reads or overwrites what the other writes.
std::vector<Pairing> pairUp(llvm::ArrayRef<kernel::NestOp> ops);

/// Whether the ops differ only in the buffers that they are given.
bool haveOneKernel(kernel::NestOp first, kernel::NestOp second);

} // namespace conv
