// conv-fit gathers timings, fits the cost model's rates to them, and says how well it then chooses.
#include "Fit.h"
#include "Gather.h"
#include "common/Tool.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

#include <filesystem>

namespace conv::fit {
namespace {

namespace cl = llvm::cl;

struct GatherFlags {
  cl::SubCommand command{"gather", "Time layers on this machine's device"};
  cl::list<std::string> layers{cl::Positional, cl::desc("FILES OF LAYERS TO FIT"),
                               cl::sub(command)};
  cl::opt<std::string> heldOut{"held-out", cl::desc("A file of layers to search exhaustively"),
                               cl::sub(command)};
  cl::opt<std::string> timings{"timings", cl::desc("The file to write, or to add to"), cl::Required,
                               cl::sub(command)};
  cl::opt<std::string> device{"device", cl::desc("The name of the card or the processor"),
                              cl::Required, cl::sub(command)};
  cl::opt<std::string> target{"target", cl::desc("By default the GPU present, else cpu"),
                              cl::sub(command)};
  cl::opt<bool> again{"again", cl::desc("Time the cases that the file has too, against noise"),
                      cl::sub(command)};
  cl::opt<double> seconds{"seconds", cl::desc("About how long to take"), cl::init(300),
                          cl::sub(command)};
};

struct FitFlags {
  cl::SubCommand command{"rates", "Fit each family's rates, and report the regret"};
  cl::SubCommand replay{"replay", "Report the regret of the rates that are built in"};
  cl::list<std::string> timings{cl::Positional, cl::desc("FILES OF TIMINGS"), cl::OneOrMore,
                                cl::sub(command), cl::sub(replay)};
  cl::opt<std::string> output{"output", cl::desc("The folder for each family's rates"),
                              cl::Required, cl::sub(command)};
  cl::opt<std::string> estimates{
      "estimates", cl::desc("Write each fitted timing's estimate here, as JSON lines"),
      cl::sub(command)};
};

/// A GPU multiplies f32 in other ways under relaxed math, so such a layer is two cases.
void addCases(std::vector<Case> &cases, const std::string &path, bool isHeldOut, bool isGpu) {
  for (Case &it : readLayers(path)) {
    it.isHeldOut = isHeldOut;
    cases.push_back(it);
    it.math.isRelaxed = true;
    if (isGpu && it.call().problem.inputType() == ElementType::F32)
      cases.push_back(it);
  }
}

int runGather(const GatherFlags &given) {
  std::shared_ptr<Device> device = Device::open(given.target);
  Timings timings{given.device, device->target()};
  if (std::filesystem::exists(given.timings.getValue())) {
    Timings earlier = Timings::read(given.timings);
    if (earlier.header() != timings.header())
      refuse(given.timings.getValue(), " holds the timings of ", earlier.header(), ", but this is ",
             timings.header());
    timings.cases = std::move(earlier.cases);
  }
  std::vector<Case> wanted;
  if (!given.heldOut.empty())
    addCases(wanted, given.heldOut, true, timings.target.isGpu());
  for (const std::string &path : given.layers)
    addCases(wanted, path, false, timings.target.isGpu());
  if (wanted.empty())
    refuse("there is no layer to time");
  if (!given.again)
    for (const Case &timed : timings.cases)
      std::erase_if(wanted, [&](const Case &it) { return isSameCase(it, timed); });
  auto save = [&] { writeFile(given.timings, timings.text()); };
  save();
  return gather(timings, wanted, *device, given.seconds, save) ? 0 : 1;
}

std::vector<Replay> replaysOf(const std::vector<Timings> &files, bool isHeldOut) {
  std::vector<Replay> replays;
  size_t timed = 0, offered = 0;
  for (const Timings &file : files)
    for (const Case &it : file.cases) {
      if (it.isHeldOut != isHeldOut)
        continue;
      timed += it.timings.size();
      offered += replays.emplace_back(it, file.target).timings.size();
      if (replays.back().timings.empty())
        replays.pop_back();
    }
  llvm::outs() << llvm::formatv("  {0}: {1} cases, {2} timings, {3} of configs that are gone\n",
                                isHeldOut ? "held out" : "fitted", replays.size(), timed,
                                timed - offered);
  return replays;
}

void report(std::span<const Replay> replays, std::string_view name, const Rates &rates) {
  if (replays.empty())
    return;
  Regret regret = regretOf(replays, rates);
  llvm::outs() << llvm::formatv("    {0,-8} rates: regret {1:F3}, estimates off by {2:F2}", name,
                                regret.mean, regret.miss);
  if (replays.front().timed.isHeldOut)
    llvm::outs() << ", " << std::ranges::count_if(replays, [&](const Replay &it) {
      return !it.choosesTimedConfig(rates);
    }) << " choices not timed";
  llvm::outs() << llvm::formatv(", worst {0:F2}\n", regret.worst);
}

std::string estimatesOf(std::span<const Replay> replays, const Rates &rates) {
  std::string text;
  for (const Replay &replay : replays)
    for (auto [timing, estimateUs] : llvm::zip(replay.timings, replay.estimatesUs(rates)))
      text += llvm::formatv("{0}\n", llvm::json::Value(llvm::json::Object{
                                         {"layer", replay.timed.line},
                                         {"math", std::string(nameOf(replay.timed.math))},
                                         {"solver", timing.solver},
                                         {"config", timing.config},
                                         {"measured_us", timing.timeUs},
                                         {"estimate_us", estimateUs}}));
  return text;
}

std::string sourceOf(Rates fitted, bool isGpu) {
  std::string text = "// Written by `./x fit`. A rate that is not here has its starting value.\n";
  for (const NamedRate &rate : listRates(fitted))
    if (rate.group.starts_with("cpu") != isGpu)
      text += concat("rates.", rate.group, ".", rate.name, " = ", *rate.value, ";\n");
  return text;
}

int runFit(const FitFlags &given) {
  std::map<std::string_view, std::vector<Timings>> families;
  for (const std::string &path : given.timings) {
    Timings file = Timings::read(path);
    families[rateFamilyOf(file.target)].push_back(std::move(file));
  }
  std::string estimates;
  for (const auto &[family, files] : families) {
    for (const Timings &file : files)
      llvm::outs() << family << ", on " << file.device << '\n';
    std::optional<Rates> refitted;
    if (given.command) {
      std::vector<Replay> fitted = replaysOf(files, false);
      if (fitted.empty())
        refuse("the timings of the family ", family, " have no case to fit");
      refitted = fitRates(fitted);
      writeFile(concat(given.output.getValue(), "/", family, ".inc"),
                sourceOf(*refitted, files[0].target.isGpu()));
      estimates += estimatesOf(fitted, *refitted);
      report(fitted, "starting", kStartingRates);
      report(fitted, "refitted", *refitted);
    }
    std::vector<Replay> heldOut = replaysOf(files, true);
    report(heldOut, "starting", kStartingRates);
    report(heldOut, refitted ? "refitted" : "built-in",
           refitted.value_or(ratesOf(files[0].target)));
  }
  if (!given.estimates.empty())
    writeFile(given.estimates, estimates);
  return 0;
}

} // namespace
} // namespace conv::fit

extern "C" int convFitMain(int argc, char **argv) {
  return conv::runTool("conv-fit", [&] {
    conv::fit::GatherFlags gather;
    conv::fit::FitFlags fit;
    llvm::cl::HideUnrelatedOptions(llvm::ArrayRef<const llvm::cl::OptionCategory *>());
    llvm::cl::ParseCommandLineOptions(argc, argv, "Fits the cost model's rates to timings\n");
    if (!gather.command && !fit.command && !fit.replay)
      conv::refuse("expected gather, rates or replay; see --help");
    return gather.command ? runGather(gather) : runFit(fit);
  });
}
