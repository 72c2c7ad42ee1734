#include "conv/Schedule/MapSchedule.h"
#include "conv/Problem/Error.h"

#include <bit>

namespace conv {

int64_t sumWordsOf(const Tail &tail) {
  auto count = [&](StoreKind kind) { return std::ranges::count(tail.kinds, kind); };
  int64_t moments = count(StoreKind::Count) > 0
                        ? count(StoreKind::Count)
                        : count(StoreKind::Mean) + count(StoreKind::Variance);
  return count(StoreKind::Sum) + 3 * moments;
}

bool movesView(const Nest &nest, AxisId axis, const View &view) {
  return view.uses(axis) || std::ranges::any_of(nest.stretches, [&](const Stretch &it) {
           return it.index.uses(axis) && view.uses(it.axis);
         });
}

static std::vector<const View *> mapLoadsOf(const Nest &nest) {
  std::vector<const View *> views{&nest.inputs.front()};
  for (const View &view : present(nest.tail).loads)
    views.push_back(&view);
  return views;
}

/// The view whose memory the threads follow.
static const View &guideOfMap(const Nest &nest) {
  if (!nest.stretches.empty())
    return nest.output;
  return *std::ranges::max(mapLoadsOf(nest), {}, [&](const View *view) {
    return footprint(nest, *view) / bytesOf(view->type);
  });
}

int64_t pointsAcross(int64_t runs) {
  constexpr int64_t kMost = 32, kFewest = 8;
  for (int64_t count = kMost; runs > kMost && count >= kFewest; count -= 2)
    if (runs % count == 0)
      return count;
  return evenPiece(runs, kMost);
}

static void formTeam(MapSchedule &schedule, int64_t threads, int64_t across) {
  SumTeam &team = schedule.team;
  int64_t rows = ceilDiv(schedule.rowRuns(), schedule.unroll);
  team.along = std::min(schedule.runsAlongRows()
                            ? static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(rows)))
                            : rows,
                        std::max<int64_t>(threads / across, 1));
  team.across =
      std::min(schedule.keptRuns(), std::max(threads / team.along / across, int64_t{1}) * across);
}

/// Small sums wait for memory and for launches, so they take narrow blocks if those can finish
/// them.
static bool finishesAtOnce(MapSchedule &schedule, int64_t threads, int64_t runBytes, double bytes,
                           const Target &target) {
  constexpr int64_t kSectorBytes = 32, kFewSteps = 8, kMostPerBlock = 256 << 10;
  int64_t across = schedule.runsAlongRows() ? 1 : 32;
  MapSchedule narrow = schedule;
  for (;; across /= 2) {
    formTeam(narrow, threads, std::min(across, narrow.keptRuns()));
    if (across * runBytes <= kSectorBytes || across == 1 || narrow.steps() == 1 ||
        narrow.keptTiles() >= target.computeUnits)
      break;
  }
  if (narrow.steps() > kFewSteps || bytes > 1.0 * kMostPerBlock * narrow.keptTiles())
    return false;
  schedule = narrow;
  return true;
}

static void scheduleOnGpu(MapSchedule &schedule, const Nest &nest, const Target &target) {
  constexpr int64_t kThreads = 256, kSharedBytes = 48 << 10, kBlocksPerUnit = 4, kMostSteps = 256;
  constexpr double kSmallBytes = 8e6;
  double bytes = 0, guideBytes = footprint(nest, guideOfMap(nest));
  for (const View *view : mapLoadsOf(nest))
    bytes += footprint(nest, *view);
  schedule.unroll = std::min<int64_t>(bytes > 3.5 * guideBytes ? 2 : 4, schedule.rowRuns());

  int64_t words = sumWordsOf(present(nest.tail)) * (schedule.runsAlongRows() ? 1 : schedule.width);
  auto fitting = [&](int64_t threads) {
    while (threads * words * 4 > kSharedBytes)
      threads /= 2;
    return threads;
  };
  int64_t threads = fitting(kThreads);
  formTeam(schedule, threads,
           schedule.runsAlongRows() ? 1 : std::min(pointsAcross(schedule.keptRuns()), threads));
  int64_t runBytes = schedule.width * bytesOf(guideOfMap(nest).type);
  if (words == 0)
    schedule.wantedParts = schedule.steps();
  else if (bytes > kSmallBytes ||
           !finishesAtOnce(schedule, fitting(2 * kThreads), runBytes, bytes, target))
    schedule.wantedParts = std::clamp(kBlocksPerUnit * target.computeUnits / schedule.keptTiles(),
                                      ceilDiv(schedule.steps(), kMostSteps),
                                      std::max<int64_t>(schedule.steps() / 2, 1));
  schedule.wantedParts = ceilDiv(schedule.steps(), ceilDiv(schedule.steps(), schedule.wantedParts));
  if (schedule.team.along > 1)
    schedule.sharedBytes = roundUp(schedule.team.across * schedule.team.along, 4) * words * 4;
}

MapSchedule::MapSchedule(const Nest &nest, const Target &target) {
  const View &guide = guideOfMap(nest);
  kept = Walk::through(nest, nest.axesOf(Role::Batch), guide);
  rows = Walk::through(nest, nest.axesOf(Role::Row), guide);
  auto distance = [&](const Walk &walk) {
    int64_t stride = guide.strideOf(walk.inner());
    return stride == 0 ? kSaturated : std::abs(stride);
  };
  team.alongIsFaster = distance(rows) < distance(kept);
  bool hasSums = sumWordsOf(present(nest.tail)) > 0;
  if (target.isGpu()) {
    width = runWidth(nest, guide, runWalk(), 8);
    scheduleOnGpu(*this, nest, target);
  } else {
    // Short shares keep the sums accurate, and the rows in the cache for the next lanes.
    constexpr int64_t kSummedRows = 256, kStoredRows = 32;
    width = target.lanes;
    (runsAlongRows() ? rows : kept).padInnerTo(width);
    wantedParts = ceilDiv(rowRuns(), hasSums || runsAlongRows() ? kSummedRows : kStoredRows);
  }
  parts = hasSums ? static_cast<int64_t>(nest.volumeOf(Role::Split)) : wantedParts;
}

double instructionsUs(double instructions, const Target &target) {
  return instructions / (target.fmaPerClock * target.computeUnits * target.clocksPerUs);
}

double mapTimeUs(const Nest &nest, double operations, const Target &target) {
  // Moving and converting an element, and adding it to a sum.
  constexpr double kPerView = 1.5, kPerWord = 1.5;
  Nest traffic = nest;
  const Tail &tail = present(nest.tail);
  for (const std::vector<View> *views : {&tail.loads, &tail.stores})
    traffic.inputs.insert(traffic.inputs.end(), views->begin(), views->end());
  double elements = 1.0 * nest.volumeOf(Role::Batch) * nest.volumeOf(Role::Row);
  double each = operations + kPerView * (traffic.inputs.size() + 1.0) + kPerWord * sumWordsOf(tail);
  return launchTimeUs(traffic, target,
                      {instructionsUs(elements * each, target) * target.clocksPerUs});
}

} // namespace conv
