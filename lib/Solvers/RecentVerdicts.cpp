#include "RecentVerdicts.h"

#include <list>
#include <mutex>

namespace conv {
namespace {

struct RecentSearch {
  Problem problem;
  Target target;
  Math math;
  std::vector<Verdict> verdicts;

  bool isOf(const Context &context) const {
    auto partsOf = [](const Target &it) {
      return std::tuple(it.name, it.computeUnits, it.maxAllocation, it.features, it.switches.text(),
                        it.kernelPath, it.detectedCodeObject);
    };
    return problem == context.problem && math == context.math &&
           partsOf(target) == partsOf(context.target);
  }
};

struct RecentSearches {
  std::mutex guard;
  std::list<RecentSearch> newestFirst;

  /// Never destroyed, since other threads may still compile at exit.
  static RecentSearches &get() {
    static auto &searches = *new RecentSearches;
    return searches;
  }
};

} // namespace

void rememberVerdicts(const Context &context, std::vector<Verdict> verdicts) {
  constexpr size_t kMostSearches = 32;
  if (context.target.rates)
    return;
  auto &[guard, searches] = RecentSearches::get();
  std::scoped_lock lock(guard);
  searches.push_front({context.problem, context.target, context.math, std::move(verdicts)});
  if (searches.size() > kMostSearches)
    searches.pop_back();
}

std::optional<Choice> recallChoice(const Context &context, const Preferences &preferences) {
  if (preferences.solver.empty() || preferences.config.empty() || preferences.workspaceLimit ||
      !context.record.empty() || context.target.rates)
    return std::nullopt;
  auto &[guard, searches] = RecentSearches::get();
  std::scoped_lock lock(guard);
  for (const RecentSearch &search : searches) {
    if (!search.isOf(context))
      continue;
    for (const Verdict &verdict : search.verdicts) {
      if (verdict.isOverLimit || !preferences.allows(*verdict.solver))
        continue;
      auto found = std::ranges::find(verdict.candidates, preferences.config, &Candidate::config);
      if (found == verdict.candidates.end())
        continue;
      Choice choice{verdict.solver, *found};
      choice.candidate.measuredUs.reset();
      return choice;
    }
  }
  return std::nullopt;
}

} // namespace conv
