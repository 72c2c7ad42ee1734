// The library's messages on standard error.
#pragma once

#include "conv/Problem/Environment.h"
#include "conv/Problem/Error.h"

#include <cstdio>

namespace conv {

constexpr std::string_view kLogPrefix = "conv-opt: ";

/// One write, so that the lines of threads and processes stay whole.
void writeLogLine(const std::string &line);

template <class... Parts> void writeLog(std::string_view kind, const Parts &...parts) {
  writeLogLine(concat(kLogPrefix, kind, ": ", parts..., '\n'));
}

/// Writes a message if MIOPEN_LOG_LEVEL reaches `level`.
template <class... Parts> void logAt(LogLevel level, const Parts &...parts) {
  constexpr std::array kKinds{"", "", "fatal", "error", "warning", "info", "detail", "trace"};
  if (level <= Environment::get().logLevel)
    writeLog(kKinds.at(static_cast<size_t>(level)), parts...);
}

} // namespace conv
