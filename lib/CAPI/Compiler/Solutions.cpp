// Find, immediate mode, and running code that the device keeps.
#include "Handles.h"
#include "conv/JIT/Dispatcher.h"

using namespace conv;

/// In the order of `Algorithm`.
static constexpr std::array kAlgorithms{ConvAlgorithmWinograd,     ConvAlgorithmDirect,
                                        ConvAlgorithmFft,          ConvAlgorithmGemm,
                                        ConvAlgorithmImplicitGemm, ConvAlgorithmStaticCompiledGemm};

static Pick pickAlgorithm(ConvAlgorithm algorithm) {
  const auto *found = std::ranges::find(kAlgorithms, algorithm);
  if (found == kAlgorithms.end())
    refuse("no algorithm has the number ", static_cast<int>(algorithm));
  return {.algorithm = static_cast<Algorithm>(found - kAlgorithms.begin())};
}

static Dispatcher &dispatcherOf(const ConvDevice *device) {
  std::call_once(nonNull(device, "device")->hasDispatcher,
                 [&] { device->dispatcher = std::make_shared<Dispatcher>(*device->device); });
  return *device->dispatcher;
}

/// Where no solver applies, MIOpen's calls differ in their status.
template <class Work> static decltype(auto) failingAs(Status status, const Work &work) {
  try {
    return work();
  } catch (const Error &error) {
    throw Error(error.status == Status::UnsupportedOp ? status : error.status, error.what());
  }
}

static std::shared_ptr<KeptCode> codeFor(const ConvDevice *device, const ConvProblem *problem,
                                         const ConvOptions *options, const Pick &pick) {
  return failingAs(pick == Pick() ? Status::UnsupportedOp : Status::BadParm, [&] {
    return dispatcherOf(device).codeFor(callOf(problem), settingsOf(options), pick);
  });
}

static void runKept(const ConvDevice *device, const std::shared_ptr<KeptCode> &code,
                    void *const *buffers, size_t count, void *workspace, int64_t workspaceBytes,
                    void *stream) {
  dispatcherOf(device).noteRun(*code, stream);
  run(*code->loaded, buffers, count, workspace, workspaceBytes, stream);
}

static void report(const std::vector<Solution> &found, std::span<ConvSolution> room,
                   size_t &count) {
  count = std::min(found.size(), room.size());
  std::ranges::transform(std::span(found).first(count), room.begin(), [](const Solution &it) {
    return ConvSolution{idOf(*it.solver), kAlgorithms.at(static_cast<size_t>(it.solver->algorithm)),
                        it.isMeasured ? 1 : 0, it.timeUs, it.workspaceBytes};
  });
}

const char *convSolverName(int64_t solver) {
  const char *name = nullptr;
  guarded([&] { name = std::to_address(solverWithId(solver).name.begin()); });
  return name;
}

ConvStatus convFind(const ConvDevice *device, const ConvProblem *problem,
                    const ConvOptions *options, int exhaustive, size_t capacity,
                    ConvSolution *solutions, size_t *count) {
  return guarded([&] {
    if (capacity < 1)
      refuse("Find must be asked for at least 1 solution");
    std::span room(nonNull(solutions, "solutions"), capacity);
    *nonNull(count, "count") = 0;
    CompileOptions with = optionsFor(device, options);
    failingAs(Status::UnknownError, [&] {
      report(find(callOf(problem), with, *device->device, exhaustive != 0), room, *count);
    });
    dispatcherOf(device).forget(problem->call);
  });
}

ConvStatus convGetSolutionCount(const ConvDevice *device, const ConvProblem *problem,
                                const ConvOptions *options, size_t *count) {
  return guarded([&] {
    *nonNull(count, "count") = failingAs(Status::NotImplemented, [&] {
      return solutionsOf(callOf(problem), optionsFor(device, options)).size();
    });
  });
}

ConvStatus convGetSolutions(const ConvDevice *device, const ConvProblem *problem,
                            const ConvOptions *options, size_t capacity, ConvSolution *solutions,
                            size_t *count) {
  return guarded([&] {
    std::span room(nonNull(solutions, "solutions"), capacity);
    *nonNull(count, "count") = 0;
    failingAs(Status::Success, [&] {
      report(solutionsOf(callOf(problem), optionsFor(device, options)), room, *count);
    });
  });
}

ConvStatus convGetSolutionWorkspace(const ConvDevice *device, const ConvProblem *problem,
                                    const ConvOptions *options, int64_t solver, int64_t *bytes) {
  return guarded([&] {
    CompileOptions with = optionsFor(device, options);
    Pick{&solverWithId(solver)}.narrow(with.preferences);
    *nonNull(bytes, "bytes") = failingAs(
        Status::BadParm, [&] { return solutionsOf(callOf(problem), with).front().workspaceBytes; });
  });
}

ConvStatus convCompileSolution(const ConvDevice *device, const ConvProblem *problem,
                               const ConvOptions *options, int64_t solver) {
  return guarded([&] { codeFor(device, problem, options, {&solverWithId(solver)}); });
}

/// The general kernels for the problem's sizes, if they are asked for and it can have any.
static const LoadedExecutable *generalCodeFor(const ConvDevice *device, const ConvProblem *problem,
                                              const ConvOptions *options) {
  const Settings &settings = settingsOf(options);
  const Variants *variants = settings.shapes == Shapes::Any
                                 ? dispatcherOf(device).variantsFor(callOf(problem), settings)
                                 : nullptr;
  return variants ? &variants->codeFor(callSizesOf(problem->call.problem)) : nullptr;
}

ConvStatus convGetRunWorkspace(const ConvDevice *device, const ConvProblem *problem,
                               const ConvOptions *options, int64_t *bytes) {
  return guarded([&] {
    const LoadedExecutable *general = generalCodeFor(device, problem, options);
    *nonNull(bytes, "bytes") =
        general ? workspaceOf(*general, callSizesOf(problem->call.problem))
                : workspaceOf(*codeFor(device, problem, options, {})->loaded, {});
  });
}

ConvStatus convRunProblem(const ConvDevice *device, const ConvProblem *problem,
                          const ConvOptions *options, void *const *buffers, size_t count,
                          void *workspace, int64_t workspaceBytes, void *stream) {
  return guarded([&] {
    if (const LoadedExecutable *general = generalCodeFor(device, problem, options))
      return run(
          *general, buffers, count, workspace, workspaceBytes, stream,
          {callSizesOf(problem->call.problem), factorsOf(problem->call), /*areChecked=*/true});
    runKept(device, codeFor(device, problem, options, {}), buffers, count, workspace,
            workspaceBytes, stream);
  });
}

ConvStatus convRunAlgorithm(const ConvDevice *device, const ConvProblem *problem,
                            const ConvOptions *options, ConvAlgorithm algorithm,
                            void *const *buffers, size_t count, void *workspace,
                            int64_t workspaceBytes, void *stream) {
  return guarded([&] {
    runKept(device, codeFor(device, problem, options, pickAlgorithm(algorithm)), buffers, count,
            workspace, workspaceBytes, stream);
  });
}

ConvStatus convRunSolution(const ConvDevice *device, const ConvProblem *problem,
                           const ConvOptions *options, int64_t solver, void *const *buffers,
                           size_t count, void *workspace, int64_t workspaceBytes, void *stream) {
  return guarded([&] {
    runKept(device, codeFor(device, problem, options, {&solverWithId(solver)}), buffers, count,
            workspace, workspaceBytes, stream);
  });
}
