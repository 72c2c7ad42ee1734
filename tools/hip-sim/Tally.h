// What all launches have run, and the profile of each.
#pragma once

#include "Module.h"

namespace conv::sim {

struct Tally {
  /// If not empty, each launch appends a line of JSON for every instruction that it ran.
  std::string profilePath;
  /// By class.
  std::array<int64_t, kClassNames.size()> runs{};
  Counts counts;
  double timeUs = 0;

  void addLaunch(const Function &function, int64_t groups);
};

} // namespace conv::sim
