// What the handles of problems and options hold.
#pragma once

#include "../Runtime/Handles.h"
#include "conv-c/Conv.h"
#include "conv/JIT/Solutions.h"

struct ConvProblem {
  conv::Call call;
};

struct ConvOptions : conv::Settings {};

namespace conv {

const Settings &settingsOf(const ConvOptions *options);
CompileOptions optionsFor(const ConvDevice *device, const ConvOptions *options);
inline const Call &callOf(const ConvProblem *problem) { return nonNull(problem, "problem")->call; }

} // namespace conv
