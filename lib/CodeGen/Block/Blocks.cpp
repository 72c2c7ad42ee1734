// The launch of a stencil, a copy or a sum, for every target: see conv/Schedule/Blocking.h.
#include "BlockPoints.h"
#include "conv/Problem/Error.h"
#include "conv/Schedule/CpuBlocks.h"

#include <cmath>

namespace conv {

Launch emitBlocks(const KernelRequest &request) {
  const Nest &nest = request.step.nest;
  const Target &target = request.target;
  const std::optional<RegisterBlock> &given = request.step.block;
  Blocking blocking = given ? Blocking(nest, *given, target) : bestBlockings(nest, target).front();
  if (!std::isfinite(blocking.clocks))
    refuse("the block does not fit the registers of ", target.name);
  ItemOrder order(nest, blocking, target);
  int64_t items = 1;
  for (const ItemDigit &digit : order.digits)
    items *= digit.count;

  constexpr int64_t kThreadsPerBlock = 128;
  int64_t perBlock =
      target.isGpu() ? kThreadsPerBlock
                     : ceilDiv(items, CpuBlockModel(nest, target, kStartingRates).tasks(blocking));
  Launch launch{.blocks = ceilDiv(items, perBlock), .threads = target.isGpu() ? perBlock : 1};
  Kernel k(request, launch);
  auto emitItem = [&](Index item) {
    item = item.knownIn({0, items - 1});
    Point origin(nest);
    for (const ItemDigit &digit : order.digits) {
      origin[digit.axis] =
          origin[digit.axis] + item % digit.count * (digit.step * blocking.spanOf(digit.axis));
      item = item / digit.count;
    }
    k.derive(origin);
    (target.isGpu() ? emitGpuBlock : emitCpuBlock)(k, blocking, order, origin);
  };

  Index first = k.block * perBlock;
  if (target.isGpu()) {
    k.awaitEarlierKernels();
    k.when(first + k.thread < items, [&] { emitItem(first + k.thread); });
  } else {
    k.loop(Index::min(Index(items) - first, perBlock), [&](Index item) { emitItem(first + item); });
  }
  return launch;
}

} // namespace conv
