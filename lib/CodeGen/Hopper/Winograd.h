// Winograd's F(2, 3) along the rows of a sliding tile. Two pixels read four lines of the patch, and
// take four products in the place of six. With g the filter's points, as winogradProgram has them:
//
//   m0 = (x2 - x0) g0    m1 = (x1 + x2) g1    m2 = (x2 - x1) g2    m3 = (x3 - x1) g3
//   y0 = m0 + m1 + m2    y1 = m1 - m2 + m3
//
// Each m has an accumulator, whose rows are pairs of pixels. A lane's two pairs are neighbours, so
// it loads six lines for them, and a warp has 32 pixels.
#pragma once

#include "Pipeline.h"

namespace conv::hopper {

/// A lane's words of its six lines, each in the two halves of an instruction's depth.
using Windows = std::array<std::array<Value, 2>, 6>;

/// For the instructions from `deep` on. The patch begins `start` bytes into shared memory.
Windows loadWindows(const Pipeline &pipeline, Index start, Index consumer, int64_t deep);
/// The held rows of the instruction for `point`.
Values pointOf(Kernel &k, const Windows &windows, int64_t point);
/// Stores the pixels of a warpgroup's four accumulators.
void storePairs(const Pipeline &pipeline, const Task &task, Index consumer,
                llvm::ArrayRef<Values> points);

} // namespace conv::hopper
