// How long MIOpen's own kernels take on an AMD card. The constants were fitted to the times in the
// find-dbs that MIOpen ships: docs/miopen.md has the method.
#pragma once

#include "conv/Plan/Unfolding.h"
#include "conv/Solvers/Solver.h"

namespace conv::miopen {

double winogradTimeUs(const Context &at);
double directTimeUs(const Context &at);
/// `points` are the complex points that are kept of each plane.
double fftTimeUs(const Context &at, int64_t points);
double gemmTimeUs(const Context &at, Unfolding unfolding);
double implicitGemmTimeUs(const Context &at);

/// The assembly that will run: ours, by the simulator's counts, unless the user gives a folder.
double winogradCallUs(const Context &at);
double stemCallUs(const Context &at);

} // namespace conv::miopen
