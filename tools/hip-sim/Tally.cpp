#include "Tally.h"

#include "conv/Problem/Error.h"
#include "llvm/Support/JSON.h"

#include <fstream>

namespace conv::sim {

static void describe(const Function &function, const Site &site, llvm::raw_ostream &out) {
  llvm::json::Object line{{"kernel", function.name},
                          {"offset", site.offset},
                          {"text", site.instruction.text},
                          {"class", kClassNames.at(static_cast<size_t>(site.instruction.kind))},
                          {"runs", site.runs}};
  for (auto [name, value] : llvm::zip(Counts::kNames, site.counts.values))
    line[name] = value;
  out << llvm::json::Value(std::move(line)) << '\n';
}

void Tally::addLaunch(const Function &function, int64_t groups) {
  Counts launch;
  std::string profile;
  llvm::raw_string_ostream out(profile);
  function.module->takeSites([&](const Site &site) {
    runs.at(static_cast<size_t>(site.instruction.kind)) += site.runs;
    launch += site.counts;
    if (!profilePath.empty())
      describe(function, site, out);
  });
  if (!profilePath.empty() && !(std::ofstream(profilePath, std::ios::app) << profile << std::flush))
    refuse("cannot write the profile '", profilePath, "'");
  counts += launch;
  const Target &target = function.module->target;
  double clocksOfAGroup = launch.clocksOfOneUnit(function.module->isa) / groups;
  timeUs += target.launchUs +
            llvm::divideCeil(groups, target.computeUnits) * clocksOfAGroup / target.clocksPerUs;
}

} // namespace conv::sim
