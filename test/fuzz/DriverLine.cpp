#include "Fuzz.h"
#include "conv/Problem/DriverCalls.h"

void conv::readBytes(const std::string &bytes) {
  if (std::optional<DriverFlags> flags = DriverFlags::fromLine(bytes))
    for (const Call &call : callsOf(*flags))
      driverLineOf(call);
}
