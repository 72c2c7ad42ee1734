// What the emitters and the runtime assume of kernel ops. Each check refuses what breaks it.
#pragma once

#include "conv/Dialect/Kernel/KernelOps.h"

namespace conv::kernel {

void checkView(ViewOp op);
void checkNest(NestOp op, size_t inputs);
void checkLaunch(LaunchOp op);
void checkCall(CallAsmOp op);

} // namespace conv::kernel
