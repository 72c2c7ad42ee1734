#include "Driver.h"

#include "conv/Problem/DriverCalls.h"
#include "llvm/Support/xxhash.h"

#include <chrono>
#include <random>

namespace conv {

/// Each solver's best config, and others that are drawn with the problem's text as the seed.
static std::vector<Choice> surveyOf(const Report &report, size_t perSolver,
                                    const Preferences &preferences) {
  std::mt19937_64 source(llvm::xxh3_64bits(report.line));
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

bool Driver::run(Report report, const Call &call, const DriverFlags &flags) const {
  int64_t iterations = flags.integer("iter");
  if (iterations < 1)
    refuse("--iter is ", iterations, ", but must be at least 1");
  if (std::string obstacle = firstFailure(generationClauses(), {report.problem, report.target});
      !obstacle.empty())
    refuse(obstacle);
  bool verifies = flags.choice("verify", {"0", "1"}) == 1, allPass = true;
  std::vector<Choice> choices = survey > 0
                                    ? surveyOf(report, survey, options.preferences)
                                    : std::vector{choose(report.verdicts, options.preferences)};
  for (const Choice &choice : choices)
    checkMemory(*device, Trial::tensorsOf(call),
                choice.candidate.workspaceBytes + choice.candidate.scratchBytes);

  Trial trial(call, *device);
  for (const Choice &choice : choices) {
    CompileOptions forced = options;
    forced.preferences.solver = choice.solver->name;
    forced.preferences.config = choice.candidate.config;
    auto start = std::chrono::steady_clock::now();
    std::unique_ptr<LoadedExecutable> loaded = device->load(compile(sourceOf(call), "", forced));
    report.compileMs =
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
    report.choice = choice;
    try {
      if (verifies)
        report.verification =
            trial.verify(*loaded, errorBound(call, options.math, choice.solver->algorithm));
      report.timeUs = trial.timeUs(*loaded, iterations);
    } catch (const Error &error) {
      throw Error(error.status, nameOf(call.problem.direction), " by ", choice.solver->name, " ",
                  choice.candidate.config, ": ", error.what());
    }
    allPass &= !report.verification || report.verification->fault.empty();
    printer.print(report);
  }
  return allPass;
}

void Driver::emit(const Call &call) {
  Source source = sourceOf(call);
  if (action == Action::EmitMlir)
    emitted.push_back(source.text);
  else if (action == Action::EmitAssembly)
    emitted.push_back(compileToAssembly(source, options));
  else
    emitted.push_back(compile(source, "", options).serialize());
}

bool Driver::handle(const std::string &line, const DriverFlags &flags) {
  std::vector<Call> calls = callsOf(flags);
  if (action != Action::Run && action != Action::Explain) {
    for (const Call &call : calls)
      emit(call);
    return true;
  }

  printer.printLine(line);
  const Preferences &preferences = options.preferences;
  bool allPass = true;
  for (const Call &call : calls) {
    Problem problem = problemOf(call);
    std::vector<Verdict> verdicts = explain({problem, options.target, options.math}, preferences);
    Report report{line, problem, options.target, verdicts};
    if (action == Action::Run) {
      allPass &= run(report, call, flags);
      continue;
    }
    bool isForced = !(preferences.solver + preferences.algorithm + preferences.config).empty();
    auto competes = [](const Verdict &one) { return one.applies() && one.exclusion.empty(); };
    if (isForced || std::ranges::any_of(verdicts, competes))
      report.choice = choose(verdicts, preferences);
    printer.print(report);
  }
  return allPass;
}

} // namespace conv
