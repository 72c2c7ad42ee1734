// MIOpen's two formulas for the workspace of its GEMM variants, before the cap.
#pragma once

#include "conv/Problem/Problem.h"

namespace conv::miopen {

/// One image's unfolded matrix. `normal` is a normalized problem.
int64_t columnBytes(const Problem &normal);
/// The whole batch of x, subsampled, and of y.
int64_t channelMajorBytes(const Problem &normal);

} // namespace conv::miopen
