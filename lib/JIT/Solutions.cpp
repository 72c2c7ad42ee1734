#include "conv/JIT/Solutions.h"

#include "KernelCache.h"
#include "conv/Database/FindDb.h"
#include "conv/JIT/Compilation.h"
#include "conv/Problem/DriverCalls.h"
#include "conv/Problem/HostLimits.h"
#include "conv/Problem/Log.h"
#include "conv/Problem/Parallel.h"

namespace conv {

Solution Solution::of(const Choice &choice) {
  const Candidate &it = choice.candidate;
  return {choice.solver, it.config, it.measuredUs.value_or(it.estimateUs),
          it.measuredUs.has_value(), it.workspaceBytes};
}

static Context contextOf(const Problem &problem, const CompileOptions &options) {
  Context context{problem, options.target, options.math};
  context.record = FindDb(options.findDbFolder()).load(context);
  return context;
}

std::vector<Verdict> verdictsOn(const Problem &problem, const CompileOptions &options) {
  return explain(contextOf(problem, options), options.preferences);
}

/// Whoever ranks is about to compile, so the compiler gets ready meanwhile.
static std::vector<Choice> rankAndPrepare(const Context &context, const CompileOptions &options) {
  std::vector<Choice> choices;
  inParallel(2, [&](size_t number) {
    if (number == 0)
      choices = rank(context, options.preferences);
    else
      runWithRoomToCompile([&] { Compilation::prepare(options.target); });
  });
  return choices;
}

// Judging every config takes longer than loading code, so the outcome is cached too, as a record.
std::vector<Solution> solutionsOf(const Call &call, const CompileOptions &options) {
  Problem problem = problemOf(call);
  Context context = contextOf(problem, options);
  CacheEntry entry(options,
                   sourceWithFactorsOf(call).text + formatRecord("ranking", context.record));
  Record ranking = parseRecord("ranking", entry.read().value_or(""));
  if (ranking.empty()) {
    for (const Choice &choice : rankAndPrepare(context, options)) {
      Solution it = Solution::of(choice);
      ranking.push_back({std::string(it.solver->name), it.config,
                         it.isMeasured ? Outcome::Right : Outcome::Hint, it.timeUs,
                         it.workspaceBytes});
    }
    entry.write(formatRecord("ranking", ranking));
  }
  std::vector<Solution> solutions;
  for (const Measurement &it : ranking)
    solutions.push_back({&solverNamed(it.solver), it.config, it.timeUs,
                         it.outcome == Outcome::Right, it.workspaceBytes});
  return solutions;
}

static Executable compileOnce(Device &device, const Source &source, const CompileOptions &options) {
  CacheEntry entry(options, source.text);
  try {
    if (std::optional<std::string> bytes = entry.read())
      return Executable::deserialize(*bytes);
  } catch (const Error &error) {
    logAt(LogLevel::Detail, "an entry of the kernel cache does not load: ", error.what());
  }
  Executable executable = compileFor(device, source, options);
  entry.write(executable.serialize());
  return executable;
}

static CompileOptions narrowed(CompileOptions options, const Solution &solution) {
  options.preferences = {.solver = std::string(solution.solver->name), .config = solution.config};
  return options;
}

Executable build(const Call &call, const Solution &solution, const CompileOptions &options,
                 Device &device, bool isKept) {
  Executable executable = (isKept ? compileOnce : compileFor)(device, sourceWithFactorsOf(call),
                                                              narrowed(options, solution));
  executable.command = driverLineOf(call);
  executable.factors = factorsOf(call);
  logAt(LogLevel::Info, solution.solver->name, ' ', solution.config, " for ", executable.command);
  return executable;
}

Executable build(const Source &source, std::string_view entry, const CompileOptions &options,
                 Device &device) {
  Source chosen = withRoomToCompile([&] { return withChoices(source, entry, options); });
  return compileOnce(device, chosen, options);
}

void keep(const Call &call, const Solution &solution, const CompileOptions &options,
          const Executable &executable) {
  CacheEntry(narrowed(options, solution), sourceWithFactorsOf(call).text)
      .write(executable.serialize());
}

} // namespace conv
