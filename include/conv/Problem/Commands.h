// Finding the convolutions in a list, a shell script or a log.
#pragma once

#include "conv/Problem/DriverFlags.h"

namespace conv {

enum class Origin : uint8_t {
  /// An op and its flags, with no program before them.
  List,
  Script,
  OwnLog,
  MiopenLog,
};

/// What is meant as a convolution, though it may prove unreadable.
struct Command {
  /// Counts from 1.
  size_t line = 0;
  /// Its line or, if that holds several commands, its own words.
  std::string text;
  /// The op and the flags.
  std::vector<std::string> words;
  Origin origin = Origin::List;
  /// The calls that it stands for.
  int64_t count = 1;
  /// Why it is passed over, or nothing.
  std::string whySkipped;

  bool isLogged() const { return origin == Origin::OwnLog || origin == Origin::MiopenLog; }
  /// The flags, as the driver reads them. Refuses a command that is malformed or cut short.
  DriverFlags flags() const;
};

/// In their order. The repeats of a log or a script are counted, and those of a list are kept.
std::vector<Command> findCommands(std::string_view text);

} // namespace conv
