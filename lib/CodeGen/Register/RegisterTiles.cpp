// The launch of a stencil, a copy or a sum, for every target: see conv/Schedule/RegisterTiling.h.
#include "ItemPoints.h"
#include "conv/Problem/Error.h"
#include "conv/Schedule/CpuRegisters.h"

#include <cmath>

namespace conv {

/// Prefetches the share of each large tensor that belongs to an item some way ahead.
static void prefetchAhead(Kernel &k, const RegisterTiling &tiling, Index item, const Size &items) {
  // Shares are counted in fractions of a byte, so that the error does not grow over many items.
  constexpr int64_t kFractions = 64, kMostLines = 128;
  CpuRegisterModel model(k.nest, k.target, kStartingRates);
  Nest(k.nest).forEachView([&](const View &view) {
    std::optional<int64_t> lead = model.leadOf(atTypicalSize(view), tiling);
    if (!lead)
      return;
    Size share = view.bytes() * kFractions / items;
    Value start = k.advance(k.pointerTo(view, Point(k.nest)), item * share / kFractions + *lead);
    for (int64_t line = 0;
         line < std::min(ceilDiv(share.typical(), kFractions * kCacheLineBytes), kMostLines);
         ++line)
      k.prefetch(k.advance(start, line, kCacheLineBytes));
  });
}

Launch emitRegisterTiles(const KernelRequest &request) {
  const Nest &nest = request.planned.nest;
  const Target &target = request.target;
  const std::optional<RegisterTile> &given = request.planned.registers;
  RegisterTiling tiling =
      given ? RegisterTiling(nest, *given, target) : bestRegisterTilings(nest, target).front();
  if (!std::isfinite(tiling.clocks))
    refuse("the tile does not fit the registers of ", target.name);
  ItemOrder order(nest, tiling, target);
  if (nest.tail)
    return emitStencilWithTail(request, tiling, order);
  Size items = 1;
  for (const ItemDigit &digit : order.digits)
    items *= digit.count;

  constexpr int64_t kThreadsPerBlock = 128;
  Size perBlock =
      target.isGpu() ? Size(kThreadsPerBlock)
                     : ceilDiv(items, CpuRegisterModel(nest, target, kStartingRates).tasks(tiling));
  Launch launch{.blocks = ceilDiv(items, perBlock),
                .threads = target.isGpu() ? kThreadsPerBlock : 1};
  Kernel k(request, launch);
  auto emitItem = [&](Index item) {
    item = item.knownIn({0, items - 1});
    Point origin(nest);
    for (const ItemDigit &digit : order.digits) {
      bool isLast = &digit == &order.digits.back();
      Index tile = isLast ? item.knownIn({0, digit.count - 1}) : item % digit.count;
      origin[digit.axis] = origin[digit.axis] + tile * (digit.step * tiling.spanOf(digit.axis));
      item = item / digit.count;
    }
    k.derive(origin);
    (target.isGpu() ? emitGpuItem : emitCpuItem)(k, tiling, order, origin);
  };

  Index first = k.block * perBlock;
  if (target.isGpu()) {
    k.awaitEarlierKernels();
    k.when(first + k.thread < items, [&] { emitItem(first + k.thread); });
  } else {
    k.loop(Index::min(Index(items) - first, perBlock), [&](Index item) {
      prefetchAhead(k, tiling, first + item, items);
      emitItem(first + item);
    });
  }
  return launch;
}

} // namespace conv
