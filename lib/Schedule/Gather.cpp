#include "conv/Schedule/Gather.h"

#include "conv/Schedule/Hopper.h"

#include <bit>
#include <numeric>

namespace conv {

constexpr int64_t kGatherLanes = 32, kCacheLine = 128;

/// A warp's wide loads are served 128 bytes at a time, and only those lanes share their requests.
static int64_t lanesPerRequest(int64_t bytesEach) {
  return std::min(kCacheLine / bytesEach, kGatherLanes);
}

int64_t GatherPart::threads(bool isAlong) const {
  int64_t count = 1;
  for (const ThreadDigit &digit : digits)
    count *= digit.isAlong == isAlong ? digit.count : 1;
  return count;
}

/// Gives the threads the `wanted` digits, as far as they divide the units. What is left of the
/// threads overhangs the direction that has more rounds.
static void dealOut(GatherPart &part, std::initializer_list<ThreadDigit> wanted) {
  int64_t left = kWarpgroupSize;
  auto take = [&](bool isAlong, int64_t count) {
    if (count > 1)
      part.digits.push_back({isAlong, count});
    left /= count;
  };
  for (auto [isAlong, most] : wanted)
    take(isAlong, std::gcd(std::gcd(most, left), part.rounds(isAlong)));
  take(part.rounds(true) > part.rounds(false), left);
}

static GatherPart bodyOf(const GatherRequest &request) {
  GatherPart part{request.size, {1, request.width}};
  ThreadDigit first{request.spreadsAlong, kWarpgroupSize}, second{!first.isAlong, kWarpgroupSize};
  if (request.transposes)
    part.unit = {request.width, kFullAlignment / request.elementBytes};
  dealOut(part, {{!request.transposes, lanesPerRequest(request.width * request.elementBytes)},
                 first,
                 second});
  return part;
}

static GatherPart haloOf(const GatherRequest &request) {
  GatherPart part{{request.halo, request.size.along}, {1, request.width}};
  if (request.transposes) {
    int64_t lanes = std::min<int64_t>(std::bit_ceil<uint64_t>(request.halo), kGatherLanes);
    int64_t share = std::max<int64_t>(lanes * request.size.along / kWarpgroupSize, 1);
    part.unit.along = std::gcd(share, kFullAlignment / request.elementBytes);
    part.digits = {{false, lanes}, {true, kWarpgroupSize / lanes}};
  } else {
    int64_t lanes = std::gcd(part.units(true), kWarpgroupSize);
    part.digits = {{true, lanes}, {false, kWarpgroupSize / lanes}};
  }
  return part;
}

Gather planGather(const GatherRequest &request) {
  Gather gather{.transposes = request.transposes, .body = bodyOf(request), .lead = request.lead};
  auto count = [&](const GatherPart &part) {
    int64_t loads = part.rounds() * (request.transposes ? part.unit.along : 1);
    gather.loads += loads;
    gather.stores += part.rounds() * part.unit.across;
    gather.registers += loads * ceilDiv(part.unit[!request.transposes] * request.elementBytes, 4);
  };
  count(gather.body);
  if (request.halo > 0)
    count(gather.halo.emplace(haloOf(request)));
  return gather;
}

/// The positions of `walk` that follow each other in `view` at the inner axis's stride.
static double evenRunOf(const View &view, const Walk &walk) {
  int64_t step = view.strideOf(walk.inner()).typical(), run = 1;
  for (size_t digit = walk.axes.size(); digit-- > 0;) {
    if (view.strideOf(walk.axes[digit]).typical() != saturatingMultiply(step, run))
      break;
    run = saturatingMultiply(run, walk.counts[digit].typical());
  }
  return run;
}

static double stepBytesOf(const View &view, const Walk &walk) {
  return std::max(1.0 * std::abs(view.strideOf(walk.inner()).typical()), 1.0) * bytesOf(view.type);
}

double requestsOf(const Gather &gather, const View &view, const Walk &walk, int64_t alignment) {
  auto ofPart = [&](const GatherPart &part) {
    bool isAlong = !gather.transposes;
    int64_t width = part.unit[isAlong], lanes = lanesPerRequest(width * bytesOf(view.type));
    int64_t neighbours = part.digits.front().isAlong == isAlong ? part.digits.front().count : 1;
    double positions = 1.0 * std::min(std::min(lanes, neighbours) * width, part.size[isAlong]);
    double run = std::min(positions, evenRunOf(view, walk));
    double bytes = run * std::min<double>(stepBytesOf(view, walk), kCacheLine);
    double lines = 1 + std::max(bytes - alignment, 0.0) / kCacheLine;
    return part.size.across * part.size.along / run * std::min(lines, run);
  };
  return ofPart(gather.body) + (gather.halo ? ofPart(*gather.halo) : 0);
}

double sectorsPerWarp(const View &view, const Walk &walk) {
  constexpr double kSector = 32;
  double run = std::min<double>(evenRunOf(view, walk), kGatherLanes);
  return kGatherLanes / run * (1 + (run - 1) * std::min(stepBytesOf(view, walk) / kSector, 1.0));
}

} // namespace conv
