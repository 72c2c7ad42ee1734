#pragma once

#include "Pipeline.h"

#include <deque>

namespace conv::hopper {

/// What a tail has loaded for the next pieces of its tile: by piece, by row and by load.
using EarlyLoads = std::deque<std::vector<Values>>;

/// Before the task's multiplies: starts the loads that there are registers for.
EarlyLoads beginTail(const Pipeline &pipeline, const Task &task, Index consumer);
/// Stores all the slabs of a warpgroup.
void storeThroughTail(const Pipeline &pipeline, const Task &task, Index consumer,
                      llvm::ArrayRef<Values> slabs, EarlyLoads early);

} // namespace conv::hopper
