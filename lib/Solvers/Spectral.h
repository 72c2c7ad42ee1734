// What the Winograd and FFT solvers share.
#pragma once

#include "Solvers.h"
#include "conv/Plan/Spectra.h"

#include <utility>

namespace conv {

constexpr Clause kHasTiles{
    "has-tiles", "a transform pays only where several taps meet several pixels, at unit stride",
    [](const Context &at) {
      return require(!Correlation(at.problem).axes.empty(), "the filter is ",
                     describe(at.normal.w.spatialExtents()), " and the output ",
                     describe(at.normal.y.spatialExtents()));
    }};

Objection checkMeetsInput(const Context &at);
constexpr Clause kMeetsInput{
    "meets-input", "the result is then exactly zero, but transforms would leave rounding errors",
    checkMeetsInput};

constexpr std::string_view kSpectraTooLarge =
    "the transformed tensors would take over an eighth of the device's memory";

/// The formulation with the most images at a turn that needs at most `bytes`, or else with one.
Formulation withinBytes(const Correlation &correlation, SpectralForm form, int64_t bytes);

/// Adds the candidates of `form`: in as few turns as memory allows, and in turns that fit the
/// cache.
void addSpectralCandidates(std::vector<Candidate> &candidates, const Correlation &correlation,
                           const SpectralForm &form, const Target &target);

} // namespace conv
