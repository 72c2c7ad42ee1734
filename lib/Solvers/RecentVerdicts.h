// One compilation asks for its config in each of its passes, and Find for many configs of one
// problem. So the last few searches are kept.
#pragma once

#include "conv/Solvers/Selection.h"

namespace conv {

void rememberVerdicts(const Context &context, std::vector<Verdict> verdicts);
/// What a search would give, if `preferences` name a solver and a config that are remembered.
std::optional<Choice> recallChoice(const Context &context, const Preferences &preferences);

} // namespace conv
