#include "Driver.h"

#include "TensorFiles.h"
#include "common/Simulator.h"
#include "conv/JIT/Solutions.h"
#include "conv/Problem/DriverCalls.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

#include <chrono>
#include <random>

namespace conv {

/// Each solver's best config, and others that are drawn with the problem's text as the seed.
static std::vector<Choice> surveyOf(const Report &report, size_t perSolver,
                                    const Preferences &preferences) {
  std::mt19937_64 source(llvm::xxh3_64bits(report.command.text));
  std::vector<Choice> choices;
  for (const Verdict &verdict : report.verdicts) {
    if (!verdict.applies() || verdict.isOverLimit || !preferences.allows(*verdict.solver))
      continue;
    std::vector<Candidate> drawn{verdict.candidates.front()};
    std::sample(verdict.candidates.begin() + 1, verdict.candidates.end(), std::back_inserter(drawn),
                perSolver - 1, source);
    for (const Candidate &candidate : drawn)
      choices.push_back({verdict.solver, candidate});
  }
  return choices;
}

static bool isSet(const DriverFlags &flags, std::string_view name) {
  return flags.choice(name, {"0", "1"}) == 1;
}

static double elapsedUs(llvm::function_ref<void()> work) {
  auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

static void measure(Report &report, Trial &trial, const LoadedExecutable &loaded, const Call &call,
                    const DriverFlags &flags, double bound, Device &device) {
  bool simulates = device.target().isSimulated(), verifies = isSet(flags, "verify");
  Trial::Watcher count = [&](const std::function<void()> &work) {
    SimulatedCounts::take();
    report.simulatedUs = device.timeUs(work);
    report.counts = SimulatedCounts::take();
  };
  // The simulator is slow, so it counts one of the calls that are verified.
  if (!simulates)
    trial.run(loaded);
  else if (!verifies)
    count([&] { trial.run(loaded); });
  if (verifies)
    report.verification = trial.verify(loaded, bound, simulates ? count : nullptr);
  if (isSet(flags, "dump_output"))
    dumpTensorFiles(trial, call);
  if (simulates)
    return;
  int64_t iterations = flags.integer("iter");
  report.timeUs = trial.timeUs(loaded, iterations);
  if (flags.integer("wall") != 0)
    report.wallUs = elapsedUs([&] { trial.runAndWait(loaded, iterations); }) / iterations;
}

std::optional<GeneralChoice> GeneralChoice::of(const Call &call, const CompileOptions &with,
                                               Device *device) {
  auto source = with.shapes == Shapes::Any ? GeneralSource::of(call, with) : std::nullopt;
  if (!source)
    return std::nullopt;
  std::optional<SizeClass> sizeClass =
      device ? source->variantFor(source->sample, device).second : source->classOf(source->sample);
  return sizeClass ? std::optional(GeneralChoice{*source, *sizeClass}) : std::nullopt;
}

std::optional<Executable> GeneralChoice::build(const Choice *choice, Device &device) const {
  GeneralSource narrowed = source;
  if (choice)
    narrowed.options.preferences = {.solver = std::string(choice->solver->name),
                                    .config = choice->candidate.config};
  std::optional<Executable> variant = narrowed.variantOf(sizeClass, &device);
  if (!variant)
    refuse("it does not compile as a general kernel");
  return variant->takes(source.sample) ? std::optional(variant->at(source.sample)) : std::nullopt;
}

bool Driver::run(Report report, const Call &call, const DriverFlags &flags,
                 const CompileOptions &with, const std::optional<GeneralChoice> &general) {
  const Preferences &preferences = with.preferences;
  if (std::string obstacle = firstFailure(generationClauses(), {report.problem, report.target});
      !obstacle.empty())
    refuse(obstacle);
  std::vector<Choice> choices = survey > 0 ? surveyOf(report, survey, preferences)
                                           : std::vector{choose(report.verdicts, preferences)};
  for (const Choice &choice : choices)
    checkMemory(*device, Trial::tensorsOf(call),
                general ? 0 : choice.candidate.workspaceBytes + choice.candidate.scratchBytes);

  Trial trial(call, *device);
  readTensorFiles(trial, call, flags);
  bool allPass = true;
  for (const Choice &choice : choices) {
    report.choice = choice;
    try {
      std::unique_ptr<LoadedExecutable> loaded;
      report.compileMs = 1e-3 * elapsedUs([&] {
                           std::optional<Executable> code =
                               general
                                   ? general->build(survey > 0 ? &choice : nullptr, *device)
                                   : build(call, Solution::of(choice), with, *device, survey == 0);
                           loaded = code ? device->load(std::move(*code)) : nullptr;
                         });
      if (!loaded)
        continue;
      measure(report, trial, *loaded, call, flags,
              errorBound(call, with.math, choice.solver->algorithm), *device);
    } catch (const Error &error) {
      throw Error(error.status, nameOf(call.problem.direction), " by ", choice.solver->name, " ",
                  choice.candidate.config, ": ", error.what());
    }
    allPass &= !report.verification || report.verification->fault.empty();
    printer.print(report);
  }
  if (report.timeUs && survey == 0)
    times.push_back(
        {driverLineOf(call), report.command.count, report.command.count * *report.timeUs});
  return allPass;
}

void Driver::emit(const Call &call, const CompileOptions &with) {
  auto general = GeneralChoice::of(call, with, nullptr);
  Source source = general ? general->source.sourceOf(general->sizeClass) : sourceOf(call);
  if (action == Action::EmitMlir)
    emitted.push_back(source.text);
  else if (action == Action::EmitAssembly)
    emitted.push_back(compileToAssembly(source, with));
  else
    emitted.push_back(
        (general ? general->source.whole(nullptr) : compile(source, "", with)).serialize());
}

/// The number of `-S`, which is above zero for a solver's name too.
static int64_t solutionNumberOf(const DriverFlags &flags) {
  std::string_view text = flags.text("solution");
  return !text.empty() && llvm::isAlpha(text.front()) ? kSaturated : flags.integer("solution");
}

const Solver *Driver::solverAskedFor(const Request &request) {
  std::string text(request.flags.text("solution"));
  int64_t number = solutionNumberOf(request.flags);
  try {
    return number == kSaturated ? &solverNamed(text) : &solverWithId(number);
  } catch (const Error &) {
    if (missingSolvers.insert(text).second)
      Printer::printWarning(request.place,
                            concat("no solver has the ", number == kSaturated ? "name " : "id ",
                                   text, ", so the choice is ours"));
    return nullptr;
  }
}

CompileOptions Driver::optionsFor(const Request &request, const Call &call) {
  CompileOptions with = options;
  bool allowsTf32 = request.flags.choice("math_type", {"0", "1", "-1"}) == 0;
  if (allowsTf32 && !fixesMath && with.target.isGpu() &&
      call.problem.inputType() == ElementType::F32)
    with.math.isRelaxed = true;
  if (solutionNumberOf(request.flags) <= 0 || call.problem.direction == Direction::BackwardBias)
    return with;
  const Solver *solver = solverAskedFor(request);
  if (!solver || (request.hasForeignSolver && !with.preferences.allows(*solver)))
    return with;
  if (request.hasForeignSolver) {
    Problem problem = problemOf(call);
    Verdict verdict = judge(*solver, {problem, with.target, with.math}, with.preferences);
    if (!verdict.applies() || verdict.isOverLimit) {
      Printer::printWarning(request.place, verdict.describe() + ". So the choice is ours");
      return with;
    }
  }
  with.preferences.solver = solver->name;
  return with;
}

bool Driver::handle(const Request &request, const Call &call) {
  const DriverFlags &flags = request.flags;
  CompileOptions with = optionsFor(request, call);
  const Preferences &preferences = with.preferences;
  if (action != Action::Run && action != Action::Explain) {
    emit(call, with);
    return true;
  }
  size_t policy = flags.choice("tuning_policy", {"0", "1", "2", "3", "4", "5"});
  bool searches = isSet(flags, "search") || policy == 3 || policy == 4;
  auto general = GeneralChoice::of(call, with, action == Action::Run ? device.get() : nullptr);
  if (action == Action::Run && !general && (solutionNumberOf(flags) < 0 || searches))
    find(call, with, *device, searches);

  Problem problem = problemOf(call);
  Problem judged = general ? general->source.problemOf(general->sizeClass) : problem;
  std::vector<Verdict> verdicts =
      verdictsOn(judged, general ? general->source.generalOptions() : with);
  Report report{request.command, problem, options.target, verdicts};
  if (general) {
    report.typicalSizes = callSizesOf(judged);
    report.classEnds = general->source.classEnds();
  }
  if (action == Action::Run)
    return run(report, call, flags, with, general);
  bool isForced = !(preferences.solver + preferences.algorithm + preferences.config).empty();
  auto competes = [](const Verdict &one) { return one.applies() && one.exclusion.empty(); };
  if (isForced || std::ranges::any_of(verdicts, competes))
    report.choice = choose(verdicts, preferences);
  printer.print(report);
  return true;
}

bool Driver::handle(const Request &request) {
  const DriverFlags &flags = request.flags;
  std::vector<Call> calls = callsOf(flags);
  if (int64_t iterations = flags.integer("iter"); iterations < 1)
    refuse("--iter is ", iterations, ", but must be at least 1");
  if ((action == Action::Run || action == Action::Explain) && isSet(flags, "printconv"))
    printer.printLine(request.command);
  bool allPass = true;
  for (const Call &call : calls)
    allPass &= handle(request, call);
  return allPass;
}

} // namespace conv
