#pragma once

#include "Pipeline.h"

namespace conv::hopper {

/// Runs the launch's prologue on the full `stage`, in place. Every consumer must come here.
void rewriteStage(const Pipeline &pipeline, const Task &task, Index step, Index stage,
                  Index consumer);

} // namespace conv::hopper
