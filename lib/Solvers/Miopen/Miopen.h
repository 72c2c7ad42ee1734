// MIOpen's solvers, under their names and with their rules: see docs/miopen.md.
#pragma once

#include "../Solvers.h"

namespace conv::miopen {

std::span<const Solver> winogradSolvers();
std::span<const Solver> stemSolvers();
std::span<const Solver> fftSolvers();
std::span<const Solver> gemmSolvers();
std::span<const Solver> implicitGemmSolvers();

/// A 2-D problem as the forward correlation that a kernel computes for its direction: n images of
/// c channels, h by w, under k filters, r by s, give oh by ow outputs.
struct KernelView {
  int64_t n, c, h, w, k, r, s, oh, ow, padH, padW;

  static KernelView of(const Problem &normal);
};

/// Holds if the pad, stride or dilation of every axis is `wanted`.
Objection requireAll(const Context &at, std::string_view name, int64_t Window::*field,
                     int64_t wanted);
Objection requireChip(const Context &at, std::initializer_list<std::string_view> chips);
Objection requireNotOff(const Context &at, Switch which);
/// Holds if each named value is at most `most`.
using NamedValues = std::initializer_list<std::pair<std::string_view, int64_t>>;
Objection requireAtMost(NamedValues values, int64_t most);
Objection requireMultiples(NamedValues values, int64_t divisor);

extern const Clause kTwoAxes, kOneGroup, kNoDilation, kUnitStride, kF32, kForward, kNotWeights,
    kEvenPads, kNoEpilogue;

/// What every one of MIOpen's solvers needs, and then `own`.
std::vector<Clause> miopenClauses(std::initializer_list<Clause> own);
/// The same with the gate of the assembly kernels between.
std::vector<Clause> assemblyClauses(std::initializer_list<Clause> own);

inline int64_t noWorkspace(const Context & /*at*/) { return 0; }
/// The one candidate of a prebuilt kernel. `call` lacks only its metadata version.
std::vector<Candidate> callCandidates(const Context &at, double timeUs, AssemblyCall call);

} // namespace conv::miopen
