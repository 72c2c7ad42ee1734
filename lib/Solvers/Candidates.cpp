// From a formulation and a schedule to a whole plan: copies, the convolution, and the sums after a
// split.
#include "Solvers.h"
#include "conv/Plan/FilterWork.h"
#include "conv/Plan/Split.h"
#include "conv/Schedule/Cpu.h"
#include "conv/Schedule/Estimate.h"
#include "conv/Schedule/RegisterTiling.h"

#include <cmath>
#include <memory>
#include <set>

namespace conv {

/// The time of a launch that is not a contraction.
static double timeUs(const PlannedLaunch &planned, const Target &target) {
  return costOf(planned, target)(target);
}

/// Equal terms round the same way each time, so that a chain of n errs by up to n / 5e7.
constexpr int64_t kChainOfEqualTerms = 1024;

/// The most terms that a GPU adds up in a direct sum of f32, `together` at a time, and stays within
/// its bound even if all are equal. Other sums have no such limit.
static std::optional<int64_t> equalTermsOf(const Formulation &formulation, const Target &target,
                                           int64_t together = 1) {
  bool isDirect = formulation.splitsFreely && formulation.longestChain == kLongestChain;
  return target.isGpu() && isDirect && formulation.nest.inputs[0].type == ElementType::F32
             ? std::optional(kChainOfEqualTerms * together)
             : std::nullopt;
}

namespace {
/// What accuracy asks of a split.
struct Accuracy {
  /// The fewest parts for chains of the usual length.
  Size fewest = 1;
  std::optional<int64_t> equalTerms;

  /// At the typical size. Fewer parts compete only where the workspace has no room for these.
  int64_t partsForEqualTerms(const Nest &nest) const {
    int64_t terms = nest.volumeOf(Role::Reduction).typical();
    return equalTerms && terms > kLongestChain / 2 ? ceilDiv(terms, *equalTerms) : 1;
  }

  /// `chosen` parts, and more at the sizes that need them. A sum that is not split gets limits.
  Size partsOf(int64_t chosen, const Size &terms, Plan &plan) const {
    if (terms.isConstant())
      return chosen;
    if (chosen > 1) {
      // Parts that only the typical size needs for accuracy would slow the smaller sizes down.
      constexpr int64_t kAmpleParts = 256;
      Size needed = equalTerms ? ceilDiv(terms, *equalTerms) : fewest;
      bool isForAccuracy = needed.typical() > kAmpleParts && needed.typical() * 2 > chosen;
      return mostOf(isForAccuracy ? kAmpleParts : chosen, needed);
    }
    plan.limits.push_back({"the parts that a sum needs", fewest, 1});
    if (equalTerms)
      plan.limits.push_back({"the terms of a sum", terms, kLongestChain / 2});
    return 1;
  }
};
} // namespace

/// Appends the sum of partial sums. If few threads would each add many, it is split in its turn.
static void appendSum(Plan &plan, Nest sum, const Target &target) {
  constexpr int64_t kManyTerms = 160, kTermsPerThread = 32, kThreadsPerUnit = 256;
  Size terms = sum.volumeOf(Role::Reduction);
  bool isNarrow =
      target.isGpu() && sum.parallelVolume().typical() < kThreadsPerUnit * target.computeUnits;
  int64_t longest = target.isGpu() ? kChainOfEqualTerms / 2 : kLongestChain;
  if (terms.typical() <= (isNarrow ? kManyTerms : longest)) {
    if (!terms.isConstant())
      plan.limits.push_back({"the parts of a sum", terms, longest});
    plan.launches.push_back({std::move(sum), std::nullopt});
    return;
  }
  Nest rest = splitReduction(plan, sum, ceilDiv(terms, kTermsPerThread), std::nullopt);
  plan.launches.push_back({std::move(sum), std::nullopt});
  appendSum(plan, std::move(rest), target);
}

/// `main` has its schedule, but not yet its nest.
static Plan assemble(const Formulation &formulation, PlannedLaunch main, int64_t chosen,
                     const Target &target, const Accuracy &accuracy) {
  Plan plan = formulation.before;
  main.nest = formulation.nest;
  std::optional<Nest> last = formulation.gather;
  Size parts = accuracy.partsOf(chosen, main.nest.volumeOf(Role::Reduction), plan);
  if (chosen > 1)
    last = splitReduction(plan, main.nest, parts, last);
  if (main.registers)
    main.registers->sizes.resize(main.nest.axes.size(), 1);
  plan.launches.push_back(std::move(main));
  if (last)
    appendSum(plan, std::move(*last), target);
  plan.launches.insert(plan.launches.end(), formulation.after.begin(), formulation.after.end());
  return plan;
}

namespace {

using ClocksOn = std::function<Clocks(const Nest &, const Target &)>;

/// A general kernel serves a range of sizes, so it must not be chosen for filling the last wave at
/// the typical one. A larger problem is priced as the same problem on a smaller device.
std::vector<Target> devicesToPriceOn(const Nest &nest, const Target &target) {
  if (nest.parallelVolume().isConstant() || !target.isGpu())
    return {target};
  std::vector<Target> devices;
  for (double scale : {0.57, 0.76, 1.0, 1.32, 1.74}) {
    Target &scaled = devices.emplace_back(target);
    scaled.computeUnits = std::llround(target.computeUnits * scale);
    scaled.memoryBytesPerUs *= scale;
  }
  return devices;
}

/// Makes the candidates of one formulation. All but the main launch depends on the split alone, and
/// is worked out once for each.
class CandidateMaker {
public:
  CandidateMaker(const Formulation &formulation, const Target &target)
      : formulation(std::make_shared<Formulation>(formulation)), target(target),
        devices(devicesToPriceOn(formulation.nest, target)) {
    for (const auto *launches : {&formulation.before.launches, &formulation.after})
      for (const PlannedLaunch &planned : *launches)
        stagingUs += timeUs(planned, target);
    for (size_t number : filterLaunchesOf(formulation.before))
      filterUs += timeUs(formulation.before.launches[number], target);
  }

  const Nest &mainNest(int64_t parts) { return splitInto(parts).main; }

  Candidate make(const std::string &stem, const PlannedLaunch &main, int64_t parts,
                 const Accuracy &accuracy, const ClocksOn &clocks) {
    const Split &split = splitInto(parts);
    double mainUs = 1;
    for (const Target &device : devices)
      mainUs *= launchTimeUs(split.main, device, clocks(split.main, device));
    Candidate made{concat(stem, formulation->suffix, parts > 1 ? concat("-split", parts) : ""),
                   stagingUs + std::pow(mainUs, 1.0 / devices.size()) + split.sumsUs,
                   split.workspaceBytes, split.scratchBytes,
                   [formulation = formulation, main, parts, target = target, accuracy] {
                     return assemble(*formulation, main, parts, target, accuracy);
                   }};
    made.filterUs = filterUs;
    return made;
  }

private:
  struct Split {
    Nest main;
    double sumsUs = 0;
    int64_t workspaceBytes = 0, scratchBytes = 0;
  };

  const Split &splitInto(int64_t parts) {
    auto [entry, isNew] = splits.try_emplace(parts);
    if (isNew) {
      Plan plan = assemble(*formulation, {}, parts, target, {});
      size_t main = formulation->before.launches.size();
      constexpr double kAllocationUs = 20;
      entry->second = {plan.launches[main].nest, plan.scratchBytes > 0 ? kAllocationUs : 0,
                       plan.workspaceBytes.typical(), plan.scratchBytes};
      for (size_t i = main + 1; i + formulation->after.size() < plan.launches.size(); ++i)
        entry->second.sumsUs += timeUs(plan.launches[i], target);
    }
    return entry->second;
  }

  std::shared_ptr<const Formulation> formulation;
  const Target &target;
  std::vector<Target> devices;
  double stagingUs = 0, filterUs = 0;
  std::map<int64_t, Split> splits;
};

} // namespace

std::vector<Formulation> formulate(const std::string &suffix, const Staging &staging, Math math) {
  std::vector<Formulation> forms{staging.formulation(suffix, Phases::Apart)};
  Nest &apart = forms.front().nest;
  if (forbidsAbsentTaps(math, staging, apart)) {
    // A phase walks only its own taps, unless they are the inner axis, which a tile pads.
    if (apart[reductionWalk(apart).inner()].limit ||
        apart[reductionWalk(swapped(apart)).inner()].limit)
      maskAbsentTaps(apart);
  } else if (apart.volumeOf(Role::Phase) > 1) {
    forms.push_back(staging.formulation(suffix + "-interleave", Phases::AsColumns));
  }
  return forms;
}

static Size fewestParts(const Formulation &formulation, const TileFit &fit, const Target &target) {
  // The CPU adds each step's products up apart, so its chain has one link a step.
  return target.isGpu() ? ceilDiv(fit.steps * fit.depth, formulation.longestChain)
                        : ceilDiv(fit.steps, kLongestCpuChain);
}

/// The fewest parts that keep the sums accurate, and those that fill one or two waves of tasks.
static std::set<int64_t> splitsWorthTrying(const Formulation &formulation, const TileFit &fit,
                                           const Target &target, int64_t atLeast = 1) {
  int64_t tasks = fit.tasks.typical(), steps = fit.steps.typical();
  int64_t fewest = std::max(fewestParts(formulation, fit, target).typical(), atLeast);
  int64_t most = std::max(formulation.splitsFreely ? steps / 2 : 1, fewest);
  int64_t waves = ceilDiv(saturatingMultiply(tasks, fewest), fit.slots);
  std::set<int64_t> splits{fewest};
  for (int64_t halfWaves : {int64_t{1}, 2 * waves, 2 * waves + 2})
    if (tasks < fit.slots || fewest > 1) {
      int64_t parts = std::clamp(halfWaves * fit.slots / 2 / tasks, fewest, most);
      splits.insert(ceilDiv(steps, ceilDiv(steps, parts)));
    }
  return splits;
}

static std::string stemOf(const Tile &tile) {
  std::string stem = concat(tile.rows, "x", tile.columns, "x", tile.depth,
                            tile.slides ? "-slide" : "", tile.resident > 1 ? "-pair" : "");
  if (tile.gathers[0] || tile.gathers[1])
    stem += concat("-gather", tile.gathers[0] ? "R" : "", tile.gathers[1] ? "C" : "");
  if (tile.triples)
    stem += "-triple";
  if (tile.multicast)
    stem += *tile.multicast == 0 ? "-castR" : "-castC";
  if (tile.clusterParts > 1)
    stem += concat("-cluster", tile.clusterParts);
  return stem;
}

void addTiledCandidates(std::vector<Candidate> &candidates, const Formulation &formulation,
                        const std::vector<Tile> &tiles, const TileFitter &fit,
                        const Target &target) {
  std::optional<CandidateMaker> maker;
  for (const Tile &tile : tiles) {
    std::optional<TileFit> fitted = fit(formulation.nest, tile);
    if (!fitted)
      continue;
    if (!maker)
      maker.emplace(formulation, target);
    std::string stem = stemOf(tile);
    Accuracy accuracy{fewestParts(formulation, *fitted, target)};
    if (tile.engine == Engine::Fma || tile.triples)
      accuracy.equalTerms = equalTermsOf(
          formulation, target, tile.triples ? std::min(tile.depth, kLongestTripledChain) : 1);
    int64_t enough = accuracy.partsForEqualTerms(formulation.nest);
    std::set<int64_t> splits = splitsWorthTrying(formulation, *fitted, target);
    splits.merge(splitsWorthTrying(formulation, *fitted, target, enough));
    for (int64_t parts : splits) {
      candidates.push_back(maker->make(stem, {.tile = tile}, parts, accuracy, fitted->clocks));
      candidates.back().isAlias = fitted->isAlias || parts < enough;
    }
  }
}

/// "4x14x7", or "2vx3" with vectors along the first axis.
static std::string stemOf(const RegisterTile &registerTile) {
  std::vector<std::string> sizes;
  sizes.reserve(registerTile.sizes.size());
  for (int64_t size : registerTile.sizes)
    sizes.push_back(concat(size, registerTile.laneAxis == AxisId{sizes.size()} ? "v" : ""));
  return join(sizes, "x");
}

std::vector<Candidate> registerTileCandidates(const Formulation &formulation,
                                              const Target &target) {
  constexpr int64_t kFewestTerms = 16;
  const Nest &nest = formulation.nest;
  Accuracy accuracy{ceilDiv(nest.volumeOf(Role::Reduction), kLongestChain),
                    equalTermsOf(formulation, target)};
  int64_t terms = nest.volumeOf(Role::Reduction).typical(), fewest = accuracy.fewest.typical();
  // Enough sums for every thread of the device to keep a full tile of them.
  int64_t enough = target.computeUnits * (target.isGpu() ? 64 << 10 : 1 << 10);
  std::set<int64_t> splits{fewest};
  for (int64_t parts = 2;
       parts * kFewestTerms <= terms && parts <= enough / nest.parallelVolume().typical();
       parts *= 2)
    splits.insert(std::max(parts, fewest));

  CandidateMaker maker(formulation, target);
  // The best tiles for the fewest and for the most parts serve those between. A plain sum's tile
  // is its emitter's choice.
  std::vector<RegisterTile> registerTiles;
  for (int64_t parts : std::set{fewest, *splits.rbegin()})
    for (RegisterTile registerTile : bestRegisterTilings(maker.mainNest(parts), target)) {
      registerTile.sizes.resize(nest.axes.size());
      if (std::ranges::count(registerTiles, registerTile) == 0)
        registerTiles.push_back(registerTile);
    }

  int64_t accurate = std::max(accuracy.partsForEqualTerms(nest), fewest);
  splits.insert(accurate);
  std::vector<Candidate> candidates;
  for (int64_t parts : splits) {
    // What fewer parts gave is complete by now.
    if (parts == accurate)
      for (Candidate &coarse : candidates)
        coarse.isAlias = true;
    if (nest.inputs.size() == 1) {
      candidates.push_back(
          maker.make("sum", {}, parts, accuracy, [](const Nest &main, const Target &priced) {
            return Clocks{bestRegisterTilings(main, priced).front().clocks};
          }));
      continue;
    }
    for (const RegisterTile &registerTile : registerTiles)
      candidates.push_back(maker.make(stemOf(registerTile), {.registers = registerTile}, parts,
                                      accuracy, [&](const Nest &main, const Target &priced) {
                                        return Clocks{
                                            RegisterTiling(main, registerTile, priced).clocks};
                                      }));
  }
  return candidates;
}

} // namespace conv
