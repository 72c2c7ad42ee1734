// The variables that steer the runtime. Those that steer the choice of a solver are `Switches`.
#pragma once

#include "conv/Problem/Problem.h"

namespace conv {

/// Numbered as in MIOPEN_LOG_LEVEL.
enum class LogLevel : uint8_t { Quiet = 1, Fatal, Error, Warning, Info, Detail, Trace };

/// In the order of MIOPEN_FIND_ENFORCE's numbers.
enum class Enforce : uint8_t { None, DbUpdate, Search, SearchDbUpdate, DbClean };

struct Environment {
  /// What the variables said when this was first called.
  static const Environment &get();

  /// Holds the find-db and the kernel cache. Empty if there is none.
  std::string cacheDirectory;
  /// The size that each of the two is kept to.
  int64_t cacheBytes = 0;
  bool usesFindDb = true;
  /// For each direction.
  std::array<Enforce, 4> enforce{};
  bool warmsUpGemm = true;
  uint64_t numericsMask = 0;
  bool logsCommands = false;
  bool logsCalls = false;
  LogLevel logLevel = LogLevel::Warning;
};

} // namespace conv
