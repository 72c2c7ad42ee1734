// The loss of a case is the logarithm of its regret, made smooth: configs are chosen with a
// probability that falls with their estimate. A second term keeps estimates near their times, and a
// third keeps a rate at its start unless the timings speak against it. The unknowns are the
// logarithms of the rates. The formulas are slow, so each round descends on their tangents.
#include "Fit.h"

#include "llvm/Support/Parallel.h"

#include <cmath>
#include <iomanip>
#include <numeric>

namespace conv::fit {

using Vector = std::vector<double>;

/// Estimates that differ by about this share are both likely to be chosen.
constexpr double kTemperature = 0.04;
/// A miss counts by its size, or by its square while it is under `kSmallMiss`.
constexpr double kMissWeight = 0.3, kSmallMiss = 0.1;
/// Moving a rate by a factor of e must save half this much of some case's regret. Many cases are
/// one layer in another direction or type, so it grows with their number.
static double stiffnessFor(size_t cases) { return std::max(0.6, 0.0035 * cases); }

/// The slope of a case's loss by each of its estimates. All are logarithms.
static Vector lossSlopes(const Vector &estimated, const Vector &measured) {
  double least = std::ranges::min(estimated), total = 0, expected = 0;
  Vector slopes(estimated.size());
  for (size_t i = 0; i < slopes.size(); ++i) {
    slopes[i] = std::exp((least - estimated[i]) / kTemperature);
    total += slopes[i];
    expected += slopes[i] * measured[i];
  }
  for (size_t i = 0; i < slopes.size(); ++i) {
    double miss = estimated[i] - measured[i];
    slopes[i] = slopes[i] / total * (expected / total - measured[i]) / kTemperature +
                kMissWeight / slopes.size() * miss / std::hypot(miss, kSmallMiss);
  }
  return slopes;
}

namespace {

/// A case's estimates as linear functions of the moves of the rates.
struct Tangent {
  std::vector<Vector> terms;
  Vector measured;

  void addGradient(Vector &gradient, const Vector &moves) const {
    Vector estimated = terms[0];
    for (size_t rate = 0; rate < moves.size(); ++rate)
      for (size_t i = 0; i < estimated.size(); ++i)
        estimated[i] += moves[rate] * terms[rate + 1][i];
    Vector slopes = lossSlopes(estimated, measured);
    for (size_t rate = 0; rate < moves.size(); ++rate)
      gradient[rate] +=
          std::transform_reduce(slopes.begin(), slopes.end(), terms[rate + 1].begin(), 0.0);
  }
};

} // namespace

/// Adam, in steps that shrink to nothing and together go no further than `reach`.
static Vector descend(const std::vector<Tangent> &tangents, const Vector &moved, double reach) {
  constexpr int kSteps = 100;
  constexpr double kMemory = 0.8, kSquaresMemory = 0.99, kFlat = 1e-3;
  Vector moves(moved.size()), means(moved.size()), squares(moved.size());
  for (int step = 1; step <= kSteps; ++step) {
    Vector gradient(moves.size());
    for (const Tangent &tangent : tangents)
      tangent.addGradient(gradient, moves);
    for (size_t rate = 0; rate < moves.size(); ++rate) {
      double slope = gradient[rate] + stiffnessFor(tangents.size()) * (moved[rate] + moves[rate]);
      means[rate] = std::lerp(slope, means[rate], kMemory);
      squares[rate] = std::lerp(slope * slope, squares[rate], kSquaresMemory);
      double scale = std::sqrt(squares[rate] / (1 - std::pow(kSquaresMemory, step))) + kFlat;
      moves[rate] -= 2 * reach * (kSteps - step) / (kSteps * kSteps) * means[rate] / scale;
    }
  }
  return moves;
}

Rates fitRates(std::span<const Replay> replays) {
  Rates rates = kStartingRates;
  std::vector<NamedRate> listed = listRates(rates);
  Vector moved(listed.size());
  std::vector<Tangent> tangents(replays.size());
  for (size_t i = 0; i < replays.size(); ++i)
    for (const Timing &timing : replays[i].timings)
      tangents[i].measured.push_back(std::log(timing.timeUs));
  for (double reach : {0.6, 0.6, 0.5, 0.4, 0.3, 0.2}) {
    llvm::parallelFor(0, replays.size(),
                      [&](size_t i) { tangents[i].terms = replays[i].linearized(rates); });
    Vector moves = descend(tangents, moved, reach);
    for (size_t rate = 0; rate < moves.size(); ++rate) {
      moved[rate] += moves[rate];
      *listed[rate].value *= std::exp(moves[rate]);
    }
  }
  for (const NamedRate &rate : listed)
    *rate.value = std::stod(concat(std::setprecision(3), *rate.value));
  return rates;
}

} // namespace conv::fit
