// Telling a line's commands from whatever else it holds.
#pragma once

#include "conv/Problem/Commands.h"

namespace conv {

/// Whether the line shows its file to be a script or a log, which may hold any other text too.
bool isOfScriptOrLog(std::string_view line);

/// In a plain list, whatever is neither a command nor a comment is reported as well.
std::vector<Command> commandsIn(std::string_view line, bool isInList);

} // namespace conv
