#include "Fuzz.h"
#include "conv/Problem/Commands.h"
#include "conv/Problem/DriverCalls.h"

void conv::readBytes(const std::string &bytes) {
  for (const Command &command : findCommands(bytes))
    for (const Call &call : callsOf(command.flags()))
      driverLineOf(call);
}
