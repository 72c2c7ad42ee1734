#include "conv/Schedule/Transposition.h"

#include "conv/Schedule/Rates.h"
#include "conv/Schedule/RegisterTiling.h"

#include <bit>
#include <cmath>
#include <numeric>
#include <ranges>
#include <set>

namespace conv {

static bool isPlainAndStatic(const Nest &nest) {
  auto isStatic = [](const Dimension &dim) {
    return dim.extent.isConstant() && dim.stride.isConstant();
  };
  auto isPlain = [](const Axis &axis) {
    return (axis.role == Role::Batch || axis.role == Role::Reduction) && axis.extent.isConstant();
  };
  return nest.inputs.size() == 1 && !nest.prologue && !nest.tail &&
         std::ranges::all_of(nest.axes, isPlain) &&
         std::ranges::all_of(nest.inputs[0].dims, isStatic) &&
         std::ranges::all_of(nest.output.dims, isStatic);
}

/// Widens `box` to about `run` positions of `order`. An axis that is not much longer is taken
/// whole.
static void coverRun(Extents &box, const Walk &order, int64_t run) {
  for (size_t digit = order.axes.size(); digit-- > 0 && run > 1;) {
    int64_t extent = order.counts[digit], &size = box[order.axes[digit].index];
    size = std::max(size, extent < 2 * run ? extent : std::bit_ceil<uint32_t>(run));
    run = ceilDiv(run, extent);
  }
}

static BoxPass passOver(const Nest &nest, const View &view, const Walk &order, const Extents &box) {
  BoxPass pass;
  bool isWhole = true;
  for (AxisId axis : std::views::reverse(order.axes)) {
    Walk &walk = isWhole ? pass.along : pass.across;
    walk.axes.insert(walk.axes.begin(), axis);
    walk.counts.insert(walk.counts.begin(), isWhole ? nest[axis].extent : Size(box[axis.index]));
    pass.run *= isWhole ? box[axis.index] : 1;
    isWhole &= nest[axis].extent == box[axis.index];
  }
  pass.width =
      runWidth(nest, view, pass.along, std::gcd(pass.run, kFullAlignment / bytesOf(view.type)));
  return pass;
}

static Transposition inBoxes(const Nest &nest, const std::array<Walk, 2> &orders,
                             const Extents &box) {
  const View &input = nest.inputs[0];
  Transposition made{.box = box,
                     .pitches = Extents(box.size()),
                     .reading = passOver(nest, input, orders[0], box),
                     .writing = passOver(nest, nest.output, orders[1], box),
                     .type = nest.volumeOf(Role::Reduction) == 1 ? input.type : nest.sumType()};
  made.reading.width = std::min(made.reading.width, kFullAlignment / bytesOf(made.type));
  int64_t pitch = 1;
  for (AxisId axis : std::views::reverse(orders[0].axes)) {
    made.pitches[axis.index] = pitch;
    pitch *= box[axis.index];
  }
  int64_t betweenLanes =
      made.pitches[orders[1].inner().index] * made.writing.width * bytesOf(made.type);
  if (betweenLanes % (2 * kFullAlignment) == 0)
    made.bytesBetweenGaps = betweenLanes;
  return made;
}

std::optional<Transposition> Transposition::of(const Nest &nest, const Target &target) {
  constexpr int64_t kMostBytes = 32 << 10, kMostAccesses = 32 * kThreads;
  std::vector<AxisId> axes = nest.axesOf(Role::Batch);
  if (!target.isGpu() || axes.empty() || !isPlainAndStatic(nest))
    return std::nullopt;
  std::array orders{Walk::through(nest, axes, nest.inputs[0]),
                    Walk::through(nest, axes, nest.output)};
  if (orders[0].inner() == orders[1].inner())
    return std::nullopt;

  std::set<Extents> boxes;
  constexpr std::array kRuns{32, 64, 128, 256, 1024, 2048};
  for (int64_t read : kRuns)
    for (int64_t written : kRuns) {
      Extents box(nest.axes.size(), 1);
      coverRun(box, orders[0], read);
      coverRun(box, orders[1], written);
      if (product(box) <= kMostBytes)
        boxes.insert(box);
    }
  Target starting = target;
  starting.rates = &kStartingRates;
  std::optional<Transposition> best;
  double least = bestRegisterTilings(nest, starting).front().clocks;
  for (const Extents &box : boxes) {
    Transposition trial = inBoxes(nest, orders, box);
    if (trial.sharedBytes() > kMostBytes ||
        std::max(trial.reading.accesses(), trial.writing.accesses()) > kMostAccesses)
      continue;
    if (double clocks = trial.clocks(nest, starting); clocks < least) {
      least = clocks;
      best = std::move(trial);
    }
  }
  return best;
}

int64_t Transposition::blocks(const Nest &nest) const {
  int64_t count = 1;
  for (AxisId axis : nest.axesOf(Role::Batch))
    count *= ceilDiv(nest[axis].extent.typical(), box[axis.index]);
  return count;
}

int64_t Transposition::sharedBytes() const {
  int64_t bytes = product(box) * bytesOf(type);
  return bytes + (bytesBetweenGaps > 0 ? bytes / bytesBetweenGaps * kFullAlignment : 0);
}

/// The pieces of `unit` bytes that a block's warps touch in `view`, one access at a time.
static double piecesOf(const View &view, const BoxPass &pass, double unit) {
  int64_t step = std::abs(view.strideOf(pass.along.inner()).typical()), even = 1;
  for (size_t digit = pass.along.axes.size(); digit-- > 0;)
    if (std::abs(view.strideOf(pass.along.axes[digit]).typical()) == step * even)
      even *= pass.along.counts[digit].typical();
  double run = std::min({even, pass.run, 32 * pass.width}), bytes = bytesOf(view.type);
  double slack = pass.width * bytes < kFullAlignment ? unit - pass.width * bytes : 0;
  double pieces = std::max(1.0, (run * std::min(step * bytes, unit) + slack) / unit);
  return pass.accesses() * pass.width / run * std::min(pieces, run);
}

double Transposition::clocks(const Nest &nest, const Target &target) const {
  constexpr double kWarps = kThreads / 32.0, kMostResident = 12, kSharedPerUnit = 96 << 10;
  // An element of an access that wraps has divisions of its own.
  constexpr double kWrappedElements = 3;
  const auto &rates = ratesOf(target).gpuTransposition;
  double terms = nest.volumeOf(Role::Reduction).typical();
  double loads = ceilDiv(reading.accesses(), kThreads),
         stores = ceilDiv(writing.accesses(), kThreads);
  double issues =
      rates.issuesPerBlock + rates.issuesPerRun * (loads * (1 + terms) / 2 + stores) +
      rates.issuesPerElement * stores * writing.width * (writing.wraps() ? kWrappedElements : 1);
  // The gaps keep eight lanes apart.
  double lanesAlong = std::min(box[writing.along.inner().index] / writing.width, int64_t{32});
  double reads = kWarps * stores * writing.width * std::max(lanesAlong / 8, 1.0);
  double memory = rates.clocksPerSharedRead * reads +
                  rates.clocksPerLine * terms * piecesOf(nest.inputs[0], reading, 128) +
                  rates.clocksPerSector * piecesOf(nest.output, writing, kSectorBytes);
  double perUnit = ceilDiv(blocks(nest), target.computeUnits);
  double resident = std::min(kMostResident, std::floor(kSharedPerUnit / sharedBytes()));
  double busy = perUnit * std::max(kWarps * issues / rates.issuesPerClock, memory);
  double waiting = std::ceil(perUnit / resident) *
                   ((terms + 1) * rates.loadLatency + rates.clocksPerIssue * issues);
  return std::hypot(busy, waiting);
}

} // namespace conv
