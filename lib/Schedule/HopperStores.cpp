#include "HopperStores.h"

#include <numeric>

namespace conv {

/// Whether a row's neighbouring columns soon give way to the next row's, as the phases of a stride
/// do. A warp's sums then fill sectors as they lie in its registers.
static bool rowsInterleave(const Nest &nest, const HopperSchedule &schedule) {
  constexpr int64_t kLanesColumns = 8;
  const Size &run = schedule.columns.counts.back();
  return run.typical() < kLanesColumns && nest.output.strideOf(schedule.rows.inner()) == run;
}

bool startsOffSector(const Nest &nest, const HopperSchedule &schedule) {
  int64_t elements = kSectorBytes / bytesOf(nest.output.type);
  return nest.output.strideOf(schedule.rows.inner()).knownDivisor() % elements != 0;
}

/// Whether most tiles lie within one run of the output, which takes several stores.
static bool runsAreLong(const Nest &nest, const HopperSchedule &schedule) {
  const TiledWalk &columns = schedule.columns;
  auto isCut = [&](const Dimension &dim) {
    return dim.index.uses(columns.inner()) && !nest.rangeOf(dim.index).isWithin(dim.extent);
  };
  return columns.size * bytesOf(nest.output.type) > kTransposedBytes &&
         nest[columns.inner()].extent.typical() >= 2 * columns.size &&
         std::ranges::none_of(nest.output.dims, isCut);
}

void chooseStores(const Nest &nest, HopperSchedule &schedule) {
  const View &output = nest.output;
  int64_t bytes = bytesOf(output.type);
  if (schedule.columns.size % 16 != 0)
    return;
  bool isOffSector = startsOffSector(nest, schedule);
  schedule.transposesOutput =
      output.strideOf(schedule.columns.inner()) == 1 && !rowsInterleave(nest, schedule);
  schedule.storesAlongRows =
      bytes == 2 && !schedule.transposesOutput && runWidth(nest, output, schedule.rows, 2) == 2;
  // Runs of 8 bytes or more gain nothing by it.
  schedule.realigns = schedule.transposesOutput && bytes > 1 && isOffSector && !nest.tail &&
                      output.alignment >= kFullAlignment && runsAreLong(nest, schedule) &&
                      bytes * runWidth(nest, output, schedule.columns, 4) <= 4;
  // A lane stores 8 bytes of 32-bit sums, and a line of a matrix is 16 bytes.
  if (schedule.transposesOutput && bytes == 4)
    schedule.transposePitch = kTransposedBytes + kSectorBytes;
  else if (schedule.realigns)
    schedule.transposePitch += kSectorBytes;
}

/// The bytes from the first position of `walk` to each of `count` more, `step` apart.
static Extents outputOffsetsOf(const Nest &nest, const Walk &walk, int64_t count, int64_t step) {
  Extents offsets(std::min(count, ceilDiv(walk.length().typical(), step)));
  int64_t faster = 1;
  for (size_t digit = walk.axes.size(); digit-- > 0 && faster < count * step;) {
    int64_t bytes = nest.output.strideOf(walk.axes[digit]).typical() * bytesOf(nest.output.type);
    int64_t values = walk.counts[digit].typical();
    for (int64_t i = 0; i < std::ssize(offsets); ++i)
      offsets[i] += i * step / faster % values * bytes;
    faster *= values;
  }
  return offsets;
}

double partialSectorsPerSum(const Nest &nest, const HopperSchedule &schedule) {
  const View &output = nest.output;
  int64_t bytes = bytesOf(output.type), pair = runWidth(nest, output, schedule.columns, 2);
  Extents rows = outputOffsetsOf(nest, schedule.rows,
                                 schedule.transposesOutput  ? 1
                                 : schedule.storesAlongRows ? 16
                                                            : 8,
                                 1);
  Extents columns =
      schedule.transposesOutput
          ? outputOffsetsOf(nest, schedule.columns,
                            std::min<int64_t>(bytes == 4 ? 32 : 32 * pair, schedule.columns.size),
                            1)
      : schedule.storesAlongRows ? Extents{0}
                                 : outputOffsetsOf(nest, schedule.columns, 4 * pair, 2 / pair);
  Extents offsets;
  for (int64_t row : rows)
    for (int64_t column : columns)
      offsets.push_back(row + column);
  std::ranges::sort(offsets);
  auto partialFrom = [&](int64_t start) {
    int64_t partial = 0;
    for (auto first = offsets.begin(); first != offsets.end();) {
      int64_t next = (floorDiv(*first + start, kSectorBytes) + 1) * kSectorBytes - start;
      auto end = std::find_if(first, offsets.end(), [&](int64_t it) { return it >= next; });
      partial += (end - first) * bytes < kSectorBytes ? 1 : 0;
      first = end;
    }
    return 1.0 * partial / std::ssize(offsets);
  };

  // Other instructions start at multiples of the longer strides, and of the gaps in a walk.
  int64_t alignment = std::gcd(kSectorBytes, output.startOffset().typical() * bytes);
  for (AxisId axis : nest.allAxes())
    if (int64_t stride = std::abs(output.strideOf(axis).typical()) * bytes; stride > kSectorBytes)
      alignment = std::gcd(alignment, stride);
  for (const TiledWalk *walk : {&schedule.rows, &schedule.columns})
    alignment = std::gcd(alignment, walk->axes.size() == 1
                                        ? 0
                                        : walk->counts.back().typical() *
                                              output.strideOf(walk->inner()).typical() * bytes);
  double aligned = 1.0 * alignment / kSectorBytes;
  return aligned * partialFrom(0) + (aligned < 1 ? (1 - aligned) * partialFrom(alignment) : 0);
}

} // namespace conv
