#include "Gather.h"

#include "conv/JIT/Solutions.h"
#include "conv/Trial/Trial.h"
#include "llvm/Support/ThreadPool.h"
#include "llvm/Support/xxhash.h"

#include <chrono>
#include <cmath>
#include <deque>
#include <set>

namespace conv::fit {

/// The first few by their estimates, ever fewer of the later ones, and the first of each solver.
static std::vector<Choice> thinned(const std::vector<Choice> &all, size_t draws) {
  std::set<size_t> ranks;
  for (size_t draw = 1; draw <= draws; ++draw)
    ranks.insert(std::max<size_t>(draw, std::pow(all.size(), 1.0 * draw / draws)) - 1);
  std::set<const Solver *> seen;
  std::vector<Choice> kept;
  for (size_t rank = 0; rank < all.size(); ++rank)
    if (seen.insert(all[rank].solver).second || ranks.contains(rank))
      kept.push_back(all[rank]);
  return kept;
}

static std::vector<Choice> choicesFor(const Case &timed, const Target &target, Purpose purpose) {
  constexpr size_t kDrawsForAFit = 20, kDrawsForAReport = 6;
  // A check passes the workspace through the host.
  constexpr int64_t kMostCheckedWorkspace = 256 << 20;
  Preferences preferences;
  if (purpose == Purpose::Report)
    preferences.workspaceLimit = kMostCheckedWorkspace;
  Problem problem = problemOf(timed.call());
  std::vector<Verdict> verdicts = explain({problem, target, timed.math}, preferences);
  std::vector<Choice> choices = contenders(verdicts, preferences, SIZE_MAX);
  if (choices.empty())
    refuse("no solver applies to ", timed.line);
  if (purpose == Purpose::Fit)
    return timed.isHeldOut ? choices : thinned(choices, kDrawsForAFit);
  choices = thinned(choices, kDrawsForAReport);
  for (const Choice &choice : rank(verdicts, preferences))
    if (std::ranges::count(choices, choice.solver, &Choice::solver) == 0)
      choices.push_back(choice);
  return choices;
}

namespace {

/// A case with its tensors and its configs on the device.
class Contest {
public:
  /// Queues the compiling on `pool`.
  Contest(Case wanted, Device &device, const Target &target, llvm::ThreadPoolInterface &pool,
          Purpose purpose)
      : timed(std::move(wanted)), call(timed.call()),
        options(CompileOptions::of(
            {.math = timed.math, .cacheDirectory = "", .kernelPath = target.kernelPath}, target)),
        choices(choicesFor(timed, options.target, purpose)), loaded(choices.size()) {
    enqueue(pool, [this, &device] { trial = std::make_unique<Trial>(call, device); });
    for (size_t i = 0; i < choices.size(); ++i)
      enqueue(pool, [this, &device, i] {
        loaded[i] =
            device.load(build(call, Solution::of(choices[i]), options, device, /*isKept=*/false));
      });
  }

  /// Takes out the configs that fail, and keeps their faults.
  void check() {
    tasks.front().get();
    for (size_t i = choices.size(); i-- > 0;) {
      const Choice &choice = choices[i];
      std::string fault;
      try {
        tasks[i + 1].get();
        double bound = errorBound(call, timed.math, choice.solver->algorithm);
        fault = trial->verify(*loaded[i], bound).fault;
      } catch (const Error &error) {
        fault = error.what();
      }
      if (fault.empty())
        continue;
      timed.failures.push_back({std::string(choice.solver->name), choice.candidate.config, fault});
      choices.erase(choices.begin() + i);
      loaded.erase(loaded.begin() + i);
    }
    tasks.clear();
  }

  /// As Find does: on one set of operands, in turn, keeping each config's least time.
  Case run() {
    for (const std::shared_future<void> &task : tasks)
      task.get();
    if (choices.empty())
      return timed;
    constexpr double kRoundUs = 400;
    auto calls = static_cast<int64_t>(kRoundUs / std::max(choices[0].candidate.estimateUs, 10.0));
    bool isSimulated = options.target.isSimulated();
    for (size_t i = 0; i < choices.size(); ++i) {
      double firstUs = trial->timeUs(*loaded[i], 1);
      timed.timings.push_back({std::string(choices[i].solver->name), choices[i].candidate.config,
                               isSimulated ? firstUs : HUGE_VAL});
    }
    // Counts have no noise.
    if (isSimulated)
      return timed;
    for (double overBest : {HUGE_VAL, 2.0, 1.4, 1.2, 1.2}) {
      double limit = overBest * std::ranges::min(timed.timings, {}, &Timing::timeUs).timeUs;
      for (size_t i = 0; i < choices.size(); ++i)
        if (double &timeUs = timed.timings[i].timeUs; timeUs <= limit)
          timeUs = std::min(timeUs, trial->timeUs(*loaded[i], calls + 1));
    }
    return timed;
  }

  Case timed;

private:
  /// LLVM's pool knows no exceptions, so the task keeps them.
  void enqueue(llvm::ThreadPoolInterface &pool, std::function<void()> work) {
    auto task = std::make_shared<std::packaged_task<void()>>(std::move(work));
    tasks.push_back(task->get_future());
    pool.async([task] { (*task)(); });
  }

  Call call;
  CompileOptions options;
  std::vector<Choice> choices;
  std::unique_ptr<Trial> trial;
  std::vector<std::unique_ptr<LoadedExecutable>> loaded;
  std::vector<std::shared_future<void>> tasks;
};

/// The cases of one kind that are yet to be timed.
struct Backlog {
  std::vector<Case> cases;
  double spentSeconds = 0, batches = 0;

  bool fits(double seconds) const {
    return !cases.empty() && spentSeconds / std::max(batches, 1.0) < seconds;
  }
};

} // namespace

bool isSameCase(const Case &a, const Case &b) { return a.line == b.line && a.math == b.math; }

static void record(Timings &timings, Case timed) {
  auto earlier =
      std::ranges::find_if(timings.cases, [&](auto &it) { return isSameCase(it, timed); });
  if (earlier == timings.cases.end())
    return timings.cases.push_back(std::move(timed));
  for (Timing &timing : timed.timings)
    for (const Timing &before : earlier->timings)
      if (before.solver == timing.solver && before.config == timing.config)
        timing.timeUs = std::min(timing.timeUs, before.timeUs);
  *earlier = std::move(timed);
}

/// Compiles the last `count` of `cases` on every core, and times them once all is quiet.
static bool timeBatch(Timings &timings, std::vector<Case> &cases, size_t count, Device &device,
                      Purpose purpose) {
  std::deque<Contest> contests;
  llvm::DefaultThreadPool pool;
  for (; !cases.empty() && contests.size() < count; cases.pop_back())
    contests.emplace_back(cases.back(), device, timings.target, pool, purpose);
  pool.wait();
  bool isWhole = true;
  for (Contest &contest : contests)
    try {
      if (purpose == Purpose::Report)
        contest.check();
      record(timings, contest.run());
    } catch (const Error &error) {
      llvm::errs() << "conv-fit: error: " << contest.timed.line << ": " << error.what() << '\n';
      isWhole = false;
    }
  return isWhole;
}

bool gather(Timings &timings, std::vector<Case> wanted, Device &device, double seconds,
            const std::function<void()> &save, Purpose purpose) {
  auto keyOf = [](const Case &it) { return concat(it.line, nameOf(it.math)); };
  std::set<std::string> seen;
  // Shuffled, so that any budget gives a fair sample.
  std::ranges::stable_sort(wanted, {},
                           [&](const Case &it) { return llvm::xxh3_64bits(keyOf(it)); });
  Backlog fitted, heldOut;
  for (const Case &it : wanted)
    if (seen.insert(keyOf(it)).second)
      (it.isHeldOut ? heldOut : fitted).cases.push_back(it);

  bool isWhole = true;
  while (fitted.fits(seconds) || heldOut.fits(seconds)) {
    bool isHeldOut = heldOut.fits(seconds) &&
                     (heldOut.spentSeconds < fitted.spentSeconds || !fitted.fits(seconds));
    Backlog &backlog = isHeldOut ? heldOut : fitted;
    size_t count = isHeldOut ? 1 : ceilDiv(llvm::hardware_concurrency().compute_thread_count(), 2);
    auto start = std::chrono::steady_clock::now();
    isWhole &= timeBatch(timings, backlog.cases, count, device, purpose);
    save();
    std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    backlog.spentSeconds += taken.count();
    ++backlog.batches;
    seconds -= taken.count();
  }
  llvm::outs() << timings.cases.size() << " cases are timed. Left over: " << fitted.cases.size()
               << " to fit, and " << heldOut.cases.size() << " to hold out.\n";
  return isWhole;
}

} // namespace conv::fit
