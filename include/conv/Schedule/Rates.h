// The numbers of the cost model, apart from its formulas.
//
// GpuRates.def and CpuRates.def name each rate and give its starting value, which must be positive.
// `./x fit` moves the rates from there, and writes a family's values into lib/Schedule/Fitted.
#pragma once

#include "conv/Problem/Target.h"

namespace conv {

struct Rates {
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define BEGIN_RATES(group) struct {
#define RATE(name, start) double name = start;
#define END_RATES(group)                                                                           \
  }                                                                                                \
  group;
// NOLINTEND(bugprone-macro-parentheses)
#include "conv/Schedule/CpuRates.def"
#include "conv/Schedule/GpuRates.def"
#undef BEGIN_RATES
#undef RATE
#undef END_RATES
};

/// Searches for a schedule go by these, so that a refit changes no kernel and no list of configs.
constexpr Rates kStartingRates;

/// The chips that share rates, and their file in lib/Schedule/Fitted.
std::string_view rateFamilyOf(const Target &target);
/// The rates of the target's family.
const Rates &ratesOf(const Target &target);

struct NamedRate {
  std::string_view group, name;
  double *value;
};

std::vector<NamedRate> listRates(Rates &rates);

} // namespace conv
