// Find: compiling, timing and checking the configs that may win.
#include "conv/Database/FindDb.h"
#include "conv/JIT/Solutions.h"
#include "conv/Problem/Log.h"
#include "conv/Problem/Progress.h"
#include "conv/Trial/Trial.h"
#include "llvm/Support/Threading.h"

#include <deque>
#include <future>

namespace conv {
namespace {

constexpr size_t kConfigsPerSolver = 3, kFinalists = 6;
constexpr int kRoundsInAHeat = 3, kRoundsInThePlayOff = 6;

class Search {
public:
  Search(const Call &call, const CompileOptions &options, Device &device, Record &record)
      : call(call), options(options), device(device), record(record), trial(call, device) {}

  /// Compiles the batch in parallel, and adds it to the record.
  void measure(std::span<const Solution> batch) {
    using Build = std::future<std::unique_ptr<LoadedExecutable>>;
    std::vector<Build> builds;
    for (const Solution &solution : batch)
      builds.push_back(std::async(std::launch::async, [&] {
        return device.load(build(call, solution, options, device, /*isKept=*/false));
      }));
    std::ranges::for_each(builds, &Build::wait);

    std::vector<Entry *> heat;
    for (size_t i = 0; i < batch.size(); ++i) {
      Entry &entry = entries.emplace_back(Entry{batch[i], builds[i].get()});
      entry.timeUs = trial.timeUs(*entry.loaded, 1);
      heat.push_back(&entry);
    }
    race(heat, kRoundsInAHeat);
  }

  /// A burst of other work can slow a whole batch down. So the fastest configs meet once more, with
  /// the model's favourite.
  void playOff() {
    std::vector<Entry *> finalists;
    for (Entry &entry : entries)
      if (entry.outcome != Outcome::Wrong)
        finalists.push_back(&entry);
    if (finalists.size() < 2)
      return;
    std::ranges::sort(finalists.begin() + 1, finalists.end(), {}, &Entry::timeUs);
    finalists.resize(std::min(finalists.size(), kFinalists));
    race(finalists, kRoundsInThePlayOff);
  }

private:
  struct Entry {
    Solution solution;
    std::unique_ptr<LoadedExecutable> loaded;
    /// The least so far, since noise only ever adds time.
    double timeUs = 0;
    Outcome outcome = Outcome::Slower;
  };

  /// Times the entries in turn, so that they meet the same conditions, and records them.
  void race(std::vector<Entry *> heat, int rounds) {
    for (int round = 0; round < rounds; ++round)
      for (Entry *entry : heat)
        timeAgain(*entry);
    std::ranges::stable_sort(heat, {}, &Entry::timeUs);
    for (Entry *entry : heat)
      enter(*entry);
  }

  void timeAgain(Entry &entry) {
    constexpr double kRoundUs = 1000;
    // Counts have no noise.
    if (options.target.isSimulated() ||
        (entry.solution.solver->algorithm == Algorithm::GEMM && !Environment::get().warmsUpGemm))
      return;
    auto calls = static_cast<int64_t>(kRoundUs / std::max(entry.timeUs, 10.0)) + 1;
    entry.timeUs = std::min(entry.timeUs, trial.timeUs(*entry.loaded, calls));
  }

  void enter(Entry &entry) {
    const Solution &solution = entry.solution;
    Measurement measured{std::string(solution.solver->name), solution.config, entry.outcome,
                         entry.timeUs, solution.workspaceBytes};
    std::erase_if(record, [&](const Measurement &earlier) {
      return earlier.solver == measured.solver && earlier.config == measured.config;
    });
    if (entry.outcome == Outcome::Slower && mayWin(measured))
      measured.outcome = entry.outcome = check(solution, *entry.loaded);
    record.push_back(measured);
  }

  bool mayWin(const Measurement &measured) const {
    // The find-db rounds to this, and a tie may go either way.
    constexpr double kResolutionUs = 1e-3;
    return std::ranges::none_of(record, [&](const Measurement &other) {
      return other.outcome == Outcome::Right && other.solver == measured.solver &&
             other.timeUs + kResolutionUs < measured.timeUs &&
             other.workspaceBytes <= measured.workspaceBytes;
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
  /// By their estimates.
  std::deque<Entry> entries;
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

/// The configs that may win and, if `triesEverySolver`, the best of each other solver whose
/// workspace is within what a caller has been told to provide.
static std::vector<Solution> untimedOf(const Context &context, const Preferences &preferences,
                                       size_t perSolver, bool triesEverySolver) {
  std::vector<Verdict> verdicts = explain(context, preferences);
  std::vector<Choice> choices = contenders(verdicts, preferences, perSolver);
  if (triesEverySolver && !choices.empty())
    for (const Choice &choice : rank(verdicts, preferences))
      if (std::ranges::count(choices, choice.solver, &Choice::solver) == 0 &&
          choice.candidate.workspaceBytes <= combinedWorkspace(verdicts))
        choices.push_back(choice);
  std::vector<Solution> untimed;
  for (const Choice &choice : choices)
    if (!choice.candidate.measuredUs)
      untimed.push_back(Solution::of(choice));
  return untimed;
}

static std::vector<Solution> bestOfEachAlgorithm(const Context &context,
                                                 const Preferences &preferences,
                                                 bool takesEstimates = false) {
  std::vector<Solution> found;
  for (const Choice &choice : rank(context, preferences))
    if ((choice.candidate.measuredUs || takesEstimates) &&
        std::ranges::none_of(found, [&](const Solution &other) {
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
  FindMode mode = Environment::get().findMode;
  if (mode == FindMode::Fast && !isExhaustive && enforce == Enforce::None)
    return bestOfEachAlgorithm(context, options.preferences, /*takesEstimates=*/true);
  std::erase_if(context.record, [](const Measurement &it) { return it.outcome == Outcome::Hint; });
  limitToMemory(options.preferences, call, device);

  std::vector<Solution> untimed =
      untimedOf(context, options.preferences, isExhaustive ? SIZE_MAX : kConfigsPerSolver,
                mode == FindMode::Normal);
  if (untimed.empty())
    return bestOfEachAlgorithm(context, options.preferences);

  Call tried = withPlainFactors(call);
  Search search(tried, options, device, context.record);
  Progress progress(untimed.size(), "configs timed");
  // Compile times vary, so one config for each processor would leave most of them idle.
  size_t batch = std::clamp(4 * llvm::hardware_concurrency().compute_thread_count(), 4U, 64U);
  for (size_t done = 0; done < untimed.size(); done += batch) {
    progress.show(done);
    search.measure(std::span(untimed).subspan(done, std::min(batch, untimed.size() - done)));
    // After each batch, so that a search that is interrupted resumes here.
    database.save(context, context.record);
  }
  search.playOff();
  database.save(context, context.record);
  return bestOfEachAlgorithm(context, options.preferences);
}

} // namespace conv
