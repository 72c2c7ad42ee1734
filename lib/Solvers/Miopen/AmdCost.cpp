#include "AmdCost.h"

#include "WinogradAssembly.h"
#include "conv/Schedule/Rates.h"

#include <cmath>

namespace conv::miopen {
namespace {

/// The sizes of a problem, as doubles since their products may pass 64 bits, and the card's rates.
struct Work {
  double images, channels, filters, taps, pixels, groups, elementBytes;
  double clocksPerUs, fmaPerUs, bytesPerUs;

  explicit Work(const Context &at)
      : images(at.normal.x.extents[0]), channels(at.normal.x.extents[1]),
        filters(at.normal.y.extents[1]), taps(product(at.normal.w.spatialExtents())),
        pixels(product(at.normal.y.spatialExtents())), groups(at.normal.conv.groups),
        elementBytes(bytesOf(at.normal.inputType())), clocksPerUs(at.target.clocksPerUs),
        fmaPerUs(at.target.computeUnits * at.target.fmaPerClock * clocksPerUs),
        bytesPerUs(at.target.memoryBytesPerUs) {}

  double products() const { return images * pixels * filters * channels * taps / groups; }
};

double up(double value, double step) { return std::ceil(value / step) * step; }

} // namespace

/// Each compute unit takes blocks of 32 tiles by 32 filters, and steps through their depth.
double winogradTimeUs(const Context &at) {
  constexpr double kLaunchUs = 14.9, kClocksPerBlock = 1540, kClocksPerStep = 481;
  WinogradShape shape(at.normal);
  const KernelView &view = shape.view;
  int64_t side = 5 - shape.tileTaps, phases = shape.isUpsampled ? 2 : 1;
  double tiles = 1.0 * view.n * roundUp(ceilDiv(view.oh, side), phases) *
                 roundUp(ceilDiv(view.ow, side), phases);
  double waves = std::ceil(up(tiles, 32) / 32 * ceilDiv(view.k, 32) / at.target.computeUnits);
  // One instruction multiplies two channels of f16.
  double steps = 1.0 * shape.depth() / (phases * phases) * bytesOf(at.normal.inputType()) / 4;
  return kLaunchUs + waves * (steps * kClocksPerStep + kClocksPerBlock) / at.target.clocksPerUs;
}

/// Under the rates of generated code, so that the two compare.
static double assemblyTimeUs(const Target &target, double workgroups, double clocksOfEach) {
  const auto &rates = ratesOf(target).gpuLaunch;
  double clocks = std::ceil(workgroups / target.computeUnits) * clocksOfEach;
  return rates.slowdown * (target.launchUs * rates.overheadSlowdown + clocks / target.clocksPerUs);
}

/// Ours takes jobs of 64 tiles of one phase by 32 filters, and steps through 8 channels at a time.
double winogradCallUs(const Context &at) {
  if (!at.target.kernelPath.empty())
    return winogradTimeUs(at);
  // On cards, MIOpen's Winograd takes this many times the clocks that the simulator counts for it.
  constexpr double kOverCounts = 1.6;
  // The busiest pipe is the vector unit. A weight gradient waits for a line for each of its tiles.
  constexpr double kClocksPerChannel = 720, kClocksPerJob = 4200, kClocksPerGatheredTile = 26,
                   kClocksForFilters = 256;
  WinogradShape shape(at.normal);
  const KernelView &view = shape.view;
  int64_t spacing = shape.isUpsampled ? 2 : 1, side = (5 - shape.tileTaps) * spacing;
  double tiles = 1.0 * view.n * ceilDiv(view.oh, side) * ceilDiv(view.ow, side);
  double phases = spacing * spacing, parts = shape.depth() / phases / view.c;
  double clocks = up(view.c, 8) * kClocksPerChannel;
  if (at.normal.direction == Direction::BackwardWeights)
    clocks = std::max(
        clocks, view.c * (kClocksForFilters + kClocksPerGatheredTile * std::min(tiles, 64.0)));
  return assemblyTimeUs(at.target, phases * up(tiles, 64) / 64 * ceilDiv(view.k, 32),
                        kOverCounts * (parts * clocks + kClocksPerJob));
}

double stemCallUs(const Context &at) {
  if (!at.target.kernelPath.empty())
    return directTimeUs(at);
  // The factor is that of MIOpen's stem. The busiest pipe of ours is the nearest cache.
  constexpr double kOverCounts = 1.2, kWorkgroupsPerImage = 224, kClocksPerWorkgroup = 21'000;
  return assemblyTimeUs(at.target, kWorkgroupsPerImage * at.normal.x.extents[0],
                        kOverCounts * kClocksPerWorkgroup);
}

double directTimeUs(const Context &at) {
  constexpr double kLaunchUs = 9.5, kOverPeak = 1.6;
  Work work(at);
  return kLaunchUs + kOverPeak * work.products() / work.fmaPerUs;
}

double fftTimeUs(const Context &at, int64_t points) {
  constexpr double kLaunchesUs = 45, kOverPeak = 2.27, kPassesOverSpectra = 4.75;
  Work work(at);
  double n = work.images, c = work.channels, k = work.filters;
  return kLaunchesUs + kOverPeak * 4 * points * up(n, 16) * up(k, 16) * up(c, 16) / work.fmaPerUs +
         kPassesOverSpectra * 8 * points * (n * c + k * c + n * k) / work.bytesPerUs;
}

/// One call of the BLAS: the slowest of its arithmetic, its chain of steps and its memory traffic.
static double productTimeUs(const Context &at, double rows, double columns, double depth,
                            double batch) {
  constexpr double kMatrixCoreShare = 0.474, kForwardPenalty = 5.05, kPassesOverMemory = 2.51;
  Work work(at);
  bool isHalf = work.elementBytes == 2, isForward = at.normal.direction == Direction::Forward;
  // The share was fitted to MFMA, which only chips with waves of 64 have.
  bool hasMatrixCores =
      at.target.matrixInstructionFor(ElementType::F16) && at.target.family->waveSize == 64;
  double overPeak = (isHalf ? 1.5 : 1.11) * (hasMatrixCores ? kMatrixCoreShare : 1) *
                    (isForward ? kForwardPenalty : 1);
  double busy = overPeak * batch * up(rows, 32) * up(columns, 32) * up(depth, 8) / work.fmaPerUs;
  double chain = depth * (isHalf ? 120 : 24.9) / work.clocksPerUs;
  double memory =
      kPassesOverMemory * work.elementBytes * batch * columns * (depth + rows) / work.bytesPerUs;
  return (isForward ? 47 : 25.7) + std::hypot(busy, chain, memory);
}

double gemmTimeUs(const Context &at, Unfolding unfolding) {
  Work work(at);
  Direction direction = at.normal.direction;
  double window = work.channels / work.groups * work.taps, filters = work.filters / work.groups;
  double pixels = work.pixels * (unfolding == Unfolding::WholeBatch ? work.images : 1);
  bool loops = unfolding == Unfolding::PerImage || direction == Direction::BackwardWeights;
  double batch = work.groups * (unfolding == Unfolding::None && !loops ? work.images : 1);
  double callUs =
      direction == Direction::Forward        ? productTimeUs(at, filters, pixels, window, batch)
      : direction == Direction::BackwardData ? productTimeUs(at, window, pixels, filters, batch)
                                             : productTimeUs(at, filters, window, pixels, batch);
  double usPerRow = work.elementBytes * pixels / work.bytesPerUs;
  if (unfolding == Unfolding::PerImage)
    callUs += 32.2 + 11.2 * usPerRow * work.channels * work.taps;
  if (unfolding == Unfolding::WholeBatch)
    callUs += 64.4 + 7.7 * usPerRow * (work.channels + work.filters);
  return (loops ? work.images : 1) * callUs;
}

/// There are no records to fit, so this is a plain guess: one launch at half the peak rate.
double implicitGemmTimeUs(const Context &at) {
  Work work(at);
  return 15 + 2 * work.products() / work.fmaPerUs;
}

} // namespace conv::miopen
