#include "conv/Problem/Log.h"

#include "conv/Problem/HostLimits.h"
#include "conv/Problem/Progress.h"

namespace conv {

void writeLogLine(const std::string &line) {
  WritesMayFail quietly;
  Progress::Aside aside;
  std::fputs(line.c_str(), stderr);
}

} // namespace conv
