// Problems whose batch and image extents are arguments. The sizes of a call are the batch and the
// spatial extents of x or, for the bias gradient, of dy.
#pragma once

#include "conv/Problem/Problem.h"

namespace conv {

enum class Shapes : uint8_t { Exact, Any };
Shapes parseShapes(std::string_view name);

Extents callSizesOf(const Problem &problem);
/// The values that each size may have, given the filter and the padding.
std::vector<Interval> callRangesOf(const Problem &problem);
/// The extents of x or y at these sizes.
Sizes imageExtentsOf(const Problem &problem, Operand image, const Sizes &sizes);

/// 'same' padding is a constant only among the extents with one remainder by this.
int64_t paddingPeriodOf(const Problem &problem, size_t size);

/// The same call at small sizes that depend only on its layer. None is 1, which would leave the
/// order of the dimensions open. Nothing unless x and y are packed.
std::optional<Call> withoutUnitSizes(Call call);

} // namespace conv
