// Find: compiling, timing and checking the configs that may win.
#include "conv/Database/FindDb.h"
#include "conv/JIT/Solutions.h"
#include "conv/Problem/Log.h"
#include "conv/Trial/Trial.h"
#include "llvm/Support/Threading.h"

#include <future>
#include <unistd.h>

namespace conv {
namespace {

constexpr size_t kConfigsPerSolver = 3;

/// A count on the terminal, which is erased at the end.
class Progress {
public:
  explicit Progress(size_t total) : total(total) {}
  Progress(const Progress &) = delete;
  Progress &operator=(const Progress &) = delete;
  ~Progress() { rewrite(""); }

  void show(size_t done) const {
    rewrite(concat(kLogPrefix, "Find has timed ", done, " of ", total, " configs").c_str());
  }

private:
  void rewrite(const char *text) const {
    if (isShown && total > 0)
      std::fprintf(stderr, "\r\033[K%s", text);
  }

  size_t total;
  bool isShown = isatty(STDERR_FILENO) != 0 && Environment::get().logLevel >= LogLevel::Warning;
};

class Search {
public:
  Search(const Call &call, const CompileOptions &options, Device &device, Record &record)
      : call(call), options(options), device(device), record(record), trial(call, device) {}

  /// Compiles the batch in parallel, and adds it to the record.
  void measure(std::span<const Solution> batch) {
    std::vector<std::future<Executable>> builds;
    for (const Solution &solution : batch)
      builds.push_back(std::async(std::launch::async, [&] {
        return build(call, solution, options, device, /*isKept=*/false);
      }));
    std::ranges::for_each(builds, &std::future<Executable>::wait);

    std::multimap<double, std::pair<Solution, std::unique_ptr<LoadedExecutable>>> fastestFirst;
    for (size_t i = 0; i < batch.size(); ++i) {
      std::unique_ptr<LoadedExecutable> loaded = device.load(builds[i].get());
      double timeUs = time(*loaded, batch[i].solver->algorithm);
      fastestFirst.emplace(timeUs, std::pair(batch[i], std::move(loaded)));
    }
    for (auto &[timeUs, timed] : fastestFirst) {
      auto &[solution, loaded] = timed;
      Measurement measured{std::string(solution.solver->name), solution.config, Outcome::Slower,
                           timeUs, solution.workspaceBytes};
      if (mayWin(measured))
        measured.outcome = check(solution, *loaded);
      record.push_back(measured);
    }
  }

private:
  double time(const LoadedExecutable &loaded, Algorithm algorithm) {
    constexpr double kRoundUs = 1000;
    double first = trial.timeUs(loaded, 1);
    if (algorithm == Algorithm::GEMM && !Environment::get().warmsUpGemm)
      return first;
    double best = trial.timeUs(loaded, 1);
    auto calls = static_cast<int64_t>(kRoundUs / std::max(best, 10.0)) + 1;
    for (int round = 0; round < 2; ++round)
      best = std::min(best, trial.timeUs(loaded, calls));
    return best;
  }

  bool mayWin(const Measurement &measured) const {
    return std::ranges::none_of(record, [&](const Measurement &other) {
      return other.outcome == Outcome::Right && other.solver == measured.solver &&
             other.timeUs <= measured.timeUs && other.workspaceBytes <= measured.workspaceBytes;
    });
  }

  Outcome check(const Solution &solution, const LoadedExecutable &loaded) {
    std::string fault =
        trial.verify(loaded, errorBound(call, options.math, solution.solver->algorithm)).fault;
    if (fault.empty())
      keep(call, solution, options, loaded.executable);
    else
      logAt(LogLevel::Warning, "Find rejects ", solution.solver->name, ' ', solution.config,
            " for ", loaded.executable.command, ": ", fault);
    return fault.empty() ? Outcome::Right : Outcome::Wrong;
  }

  const Call &call;
  const CompileOptions &options;
  Device &device;
  Record &record;
  Trial trial;
};

} // namespace

/// Calls that differ only in their factors share a record, so a factor that overflows the result
/// must not make a config look wrong.
static Call withPlainFactors(Call call) {
  call.alpha = call.problem.conv.lowpQuant = 1;
  call.beta = call.beta != 0 ? 1 : 0;
  return call;
}

/// A config whose workspace does not fit beside the trial's tensors is not tried.
static void limitToMemory(Preferences &preferences, const Call &call, const Device &device) {
  checkMemory(device, Trial::tensorsOf(call), 0);
  int64_t room = device.freeBytes();
  for (const Tensor &tensor : Trial::tensorsOf(call))
    room -= HostTensor::bytesFor(tensor);
  preferences.workspaceLimit =
      std::clamp<int64_t>(room / 2, 0, preferences.workspaceLimit.value_or(kSaturated));
}

static std::vector<Solution> bestOfEachAlgorithm(const Context &context,
                                                 const Preferences &preferences) {
  std::vector<Solution> found;
  for (const Choice &choice : rank(context, preferences))
    if (choice.candidate.measuredUs && std::ranges::none_of(found, [&](const Solution &other) {
          return other.solver->algorithm == choice.solver->algorithm;
        }))
      found.push_back(Solution::of(choice));
  if (found.empty())
    throw Error(Status::UnknownError,
                "Find is left with nothing: every config that it tried was wrong");
  return found;
}

std::vector<Solution> find(const Call &call, CompileOptions options, Device &device,
                           bool isExhaustive) {
  // Two searches would disturb each other's timings.
  static std::mutex turn;
  std::scoped_lock lock(turn);
  Problem problem = problemOf(call);
  Context context{problem, options.target, options.math};
  FindDb database(options.findDbFolder());
  Enforce enforce = Environment::get().enforce.at(static_cast<size_t>(problem.direction));
  isExhaustive = enforce != Enforce::DbClean &&
                 (isExhaustive || enforce == Enforce::Search || enforce == Enforce::SearchDbUpdate);
  bool updates = enforce == Enforce::DbUpdate || enforce == Enforce::SearchDbUpdate;
  if (enforce != Enforce::DbClean && !(isExhaustive && updates))
    context.record = database.load(context);
  std::erase_if(context.record, [](const Measurement &it) { return it.outcome == Outcome::Hint; });
  limitToMemory(options.preferences, call, device);

  std::vector<Solution> untimed;
  for (const Choice &choice : contenders(explain(context, options.preferences), options.preferences,
                                         isExhaustive ? SIZE_MAX : kConfigsPerSolver))
    if (!choice.candidate.measuredUs)
      untimed.push_back(Solution::of(choice));
  if (untimed.empty())
    return bestOfEachAlgorithm(context, options.preferences);

  Call tried = withPlainFactors(call);
  Search search(tried, options, device, context.record);
  Progress progress(untimed.size());
  size_t batch = std::max(llvm::hardware_concurrency().compute_thread_count(), 4U);
  for (size_t done = 0; done < untimed.size(); done += batch) {
    progress.show(done);
    search.measure(std::span(untimed).subspan(done, std::min(batch, untimed.size() - done)));
    // After each batch, so that a search that is interrupted resumes here.
    database.save(context, context.record);
  }
  return bestOfEachAlgorithm(context, options.preferences);
}

} // namespace conv
