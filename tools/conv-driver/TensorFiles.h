// MIOpenDriver's raw files, each the memory of one tensor.
#pragma once

#include "conv/Problem/DriverFlags.h"
#include "conv/Trial/Trial.h"

namespace conv {

/// Replaces the inputs that the flags give files for.
void readTensorFiles(Trial &trial, const Call &call, const DriverFlags &flags);
/// Writes every tensor to the working directory, under MIOpenDriver's name for it.
void dumpTensorFiles(Trial &trial, const Call &call);

} // namespace conv
