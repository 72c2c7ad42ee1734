// The variables that steer the runtime. Those that steer the choice of a solver are `Switches`.
#pragma once

#include "conv/Problem/Problem.h"

namespace conv {

/// Numbered as in MIOPEN_LOG_LEVEL.
enum class LogLevel : uint8_t { Quiet = 1, Fatal, Error, Warning, Info, Detail, Trace };

/// In the order of MIOPEN_FIND_ENFORCE's numbers.
enum class Enforce : uint8_t { None, DbUpdate, Search, SearchDbUpdate, DbClean };

/// What MIOPEN_FIND_MODE has Find time: every solver, nothing, or the solvers that may win.
enum class FindMode : uint8_t { Normal, Fast, Hybrid };

struct Environment {
  /// What the variables said when this was first called.
  static const Environment &get();

  /// Holds the find-db and the kernel cache. Empty if there is none.
  std::string cacheDirectory;
  /// The size that each of the two is kept to.
  int64_t cacheBytes = 0;
  /// The most executables that stay loaded for callers who keep none of their own.
  size_t loadedLimit = 0;
  bool usesFindDb = true;
  FindMode findMode = FindMode::Hybrid;
  /// For each direction.
  std::array<Enforce, 4> enforce{};
  bool warmsUpGemm = true;
  uint64_t numericsMask = 0;
  bool logsCommands = false;
  bool logsCalls = false;
  LogLevel logLevel = LogLevel::Warning;
};

} // namespace conv
