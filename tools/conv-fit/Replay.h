// The cost model's estimates for timed configs, under any rates and with no device.
#pragma once

#include "Timings.h"
#include "conv/Schedule/Estimate.h"
#include "conv/Schedule/Rates.h"

namespace conv::fit {

/// The choice's time over the best time.
struct Regret {
  /// Geometric.
  double mean = 1;
  double worst = 1;
  /// The mean of the factors by which estimates miss.
  double miss = 1;
};

/// One case, with the schedules of its timed configs worked out once.
class Replay {
public:
  /// Leaves out the configs that the solvers no longer offer.
  Replay(const Case &timed, Target target);

  std::vector<double> estimatesUs(const Rates &rates) const;
  /// The logarithms of the estimates, and then their slopes by the logarithm of each rate.
  std::vector<std::vector<double>> linearized(Rates rates) const;
  /// Whether selection, which sees every config, would take one that was timed.
  bool choosesTimedConfig(const Rates &rates) const;

  const Case &timed;
  /// Those of its timings that are replayed.
  std::vector<Timing> timings;

private:
  struct Config {
    std::vector<size_t> launches;
    /// What no rate moves.
    double restUs = 0;
  };

  Target pricedBy(const Rates &rates) const;
  std::vector<double> sumLaunches(const std::vector<double> &launchesUs) const;

  Target target;
  /// Configs share their copies and sums.
  std::vector<LaunchCost> launches;
  std::vector<Config> configs;
};

Regret regretOf(std::span<const Replay> replays, const Rates &rates);

} // namespace conv::fit
