#include "conv-c/Tuning.h"

#include "Handles.h"
#include "conv/Database/FindDb.h"
#include "conv/JIT/BuildName.h"
#include "conv/Problem/Commands.h"
#include "conv/Problem/DriverCalls.h"

#include <set>

using namespace conv;

static void writeLines(const std::vector<std::string> &lines, ConvWriter write, void *user) {
  nonNull(write, "write");
  for (const std::string &line : lines)
    write((line + "\n").c_str(), line.size() + 1, user);
}

static std::vector<std::string> linesOf(const Command &command) {
  try {
    if (!command.whySkipped.empty())
      refuse(command.whySkipped);
    std::vector<std::string> lines;
    for (const Call &call : callsOf(command.flags()))
      lines.push_back(driverLineOf(call));
    return lines;
  } catch (const Error &error) {
    return {concat("# ", command.line, ": ", error.what())};
  }
}

ConvStatus convListProblems(const char *text, size_t count, ConvWriter write, void *user) {
  return guarded([&] {
    std::vector<std::string> distinct;
    std::set<std::string> seen;
    for (const Command &command : findCommands({nonNull(text, "text"), count}))
      for (const std::string &line : linesOf(command))
        if (seen.insert(line).second)
          distinct.push_back(line);
    writeLines(distinct, write, user);
  });
}

const char *convCacheDirectory(const ConvOptions *options) {
  return settingsOf(options).cacheDirectory.c_str();
}

const char *convBuildName() { return buildName().c_str(); }

ConvStatus convListRecordFiles(const ConvDevice *device, const ConvProblem *problem,
                               const ConvOptions *options, ConvWriter write, void *user) {
  return guarded([&] {
    CompileOptions with = optionsFor(device, options);
    Problem solved = problemOf(callOf(problem));
    std::vector<std::string> paths = FindDb::fileNamesOf({solved, with.target, with.math});
    for (std::string &path : paths)
      path.insert(0, "find-db/");
    writeLines(paths, write, user);
  });
}
