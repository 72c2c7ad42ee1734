#include "Replay.h"

#include "conv/JIT/Compiler.h"

#include <cmath>

namespace conv::fit {

/// Tells apart the copies and sums of one case.
static Extents fingerprintOf(const Nest &nest) {
  Extents print;
  for (AxisId axis : nest.allAxes()) {
    print.insert(print.end(), {nest[axis].extent, static_cast<int64_t>(nest[axis].role)});
    for (const View *view : {&nest.inputs.front(), &nest.output})
      print.insert(print.end(), {view->strideOf(axis), view->bytes()});
  }
  return print;
}

Replay::Replay(const Case &timed, Target timedOn) : timed(timed), target(std::move(timedOn)) {
  Problem problem = problemOf(timed.call());
  Target starting = pricedBy(kStartingRates);
  Context context{problem, starting, timed.math};
  std::map<std::string, std::vector<Candidate>> offered;
  std::map<Extents, size_t> copies;
  auto numberOf = [&](const PlannedLaunch &planned) {
    size_t number = launches.size();
    if (!planned.tile && !planned.registers && !planned.transform)
      number = copies.emplace(fingerprintOf(planned.nest), number).first->second;
    if (number == launches.size())
      launches.push_back(costOf(planned, starting));
    return number;
  };
  for (const Timing &timing : timed.timings) {
    auto [entry, isNew] = offered.try_emplace(timing.solver);
    if (isNew)
      entry->second = judge(solverNamed(timing.solver), context, {}).candidates;
    auto candidate = std::ranges::find(entry->second, timing.config, &Candidate::config);
    if (candidate == entry->second.end())
      continue;
    Config &config = configs.emplace_back(Config{.restUs = candidate->estimateUs});
    for (const PlannedLaunch &planned : candidate->plan().launches) {
      config.launches.push_back(numberOf(planned));
      config.restUs -= launches[config.launches.back()](starting);
    }
    timings.push_back(timing);
  }
}

Target Replay::pricedBy(const Rates &rates) const {
  Target priced = target;
  priced.rates = &rates;
  return priced;
}

std::vector<double> Replay::sumLaunches(const std::vector<double> &launchesUs) const {
  std::vector<double> sums;
  for (const Config &config : configs) {
    sums.push_back(config.restUs);
    for (size_t planned : config.launches)
      sums.back() += launchesUs[planned];
  }
  return sums;
}

std::vector<double> Replay::estimatesUs(const Rates &rates) const {
  Target priced = pricedBy(rates);
  std::vector<double> launchesUs(launches.size());
  std::ranges::transform(launches, launchesUs.begin(),
                         [&](const LaunchCost &it) { return it(priced); });
  return sumLaunches(launchesUs);
}

std::vector<std::vector<double>> Replay::linearized(Rates rates) const {
  // Wide enough to see past the kinks of the formulas.
  constexpr double kNudge = 0.05;
  Target priced = pricedBy(rates);
  std::vector<NamedRate> listed = listRates(rates);
  std::vector<std::vector<double>> nudgedUs(listed.size() + 1);
  auto timeWithNudged = [&](const LaunchCost &planned, std::span<const NamedRate> some) {
    Rates before = rates;
    for (const NamedRate &rate : some)
      *rate.value *= std::exp(kNudge);
    double timeUs = planned(priced);
    rates = before;
    return timeUs;
  };
  for (const LaunchCost &planned : launches) {
    double timeUs = nudgedUs[0].emplace_back(planned(priced));
    // A launch reads few of the groups, which one trial for each finds out.
    for (auto first = listed.begin(), end = first; first != listed.end(); first = end) {
      end = std::find_if(first, listed.end(), [&](auto it) { return it.group != first->group; });
      bool isRead = timeWithNudged(planned, {first, end}) != timeUs;
      for (auto rate = first; rate != end; ++rate)
        nudgedUs[rate - listed.begin() + 1].push_back(isRead ? timeWithNudged(planned, {rate, 1})
                                                             : timeUs);
    }
  }
  std::vector<std::vector<double>> terms;
  for (const std::vector<double> &launchesUs : nudgedUs) {
    std::vector<double> logs = sumLaunches(launchesUs);
    for (size_t i = 0; i < logs.size(); ++i)
      logs[i] = terms.empty() ? std::log(logs[i]) : (std::log(logs[i]) - terms[0][i]) / kNudge;
    terms.push_back(std::move(logs));
  }
  return terms;
}

bool Replay::choosesTimedConfig(const Rates &rates) const {
  Problem problem = problemOf(timed.call());
  Target priced = pricedBy(rates);
  Choice choice = select({problem, priced, timed.math}, {});
  return std::ranges::any_of(timed.timings, [&](const Timing &it) {
    return it.solver == choice.solver->name && it.config == choice.candidate.config;
  });
}

Regret regretOf(std::span<const Replay> replays, const Rates &rates) {
  Regret regret;
  for (const Replay &replay : replays) {
    std::vector<double> estimates = replay.estimatesUs(rates);
    size_t choice = std::ranges::min_element(estimates) - estimates.begin();
    double measured = replay.timings[choice].timeUs, share = 1.0 / replays.size();
    double ratio = measured / std::ranges::min(replay.timings, {}, &Timing::timeUs).timeUs;
    regret.mean *= std::pow(ratio, share);
    regret.miss *= std::exp(std::abs(std::log(estimates[choice] / measured)) * share);
    regret.worst = std::max(regret.worst, ratio);
  }
  return regret;
}

} // namespace conv::fit
