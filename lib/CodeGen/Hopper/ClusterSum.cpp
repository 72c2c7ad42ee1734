// The blocks of a cluster have each summed a part of one tile's reduction. They leave their sums in
// their rings, and a warp of one of them adds up each 16 rows, in the order of the blocks.
#include "Pipeline.h"
#include "conv/CodeGen/Ptx.h"

namespace conv::hopper {

void storeClusterSums(const Pipeline &pipeline, const Task &task, Index consumer,
                      llvm::ArrayRef<Values> slabs) {
  constexpr int64_t kRun = 4, kRunBytes = 16, kWarpRows = 16;
  Kernel &k = pipeline.k;
  const HopperSchedule &schedule = pipeline.schedule;
  int64_t runs = schedule.columns.size / 2 / kRun;
  auto pieceOf = [&](int64_t slab) {
    return (consumer * std::ssize(slabs) + slab) * (kWgmmaRows / kWarpRows) + k.thread / 32 % 4;
  };
  auto startOf = [&](int64_t slab) {
    return k.advance(k.local, pieceOf(slab) * (runs * 32) + k.thread % 32, kRunBytes);
  };

  // Another warp may still be multiplying from the ring.
  ptx::syncThreads(k, kConsumersBarrier, schedule.consumers * kWarpgroupSize);
  for (int64_t slab = 0; slab < std::ssize(slabs); ++slab)
    for (int64_t run = 0; run < runs; ++run)
      k.store(k.advance(startOf(slab), run * 32, kRunBytes),
              k.pack(llvm::ArrayRef(slabs[slab]).slice(run * kRun, kRun)));
  ptx::syncCluster(k, /*publishes=*/true);

  for (int64_t slab = 0; slab < std::ssize(slabs); ++slab)
    k.when(pieceOf(slab) % schedule.clusterParts == k.block % schedule.clusterParts, [&] {
      Values totals(runs);
      for (int64_t part = 0; part < schedule.clusterParts; ++part) {
        Value start = ptx::inBlock(k, startOf(slab), part);
        for (int64_t run = 0; run < runs; ++run) {
          Value sums =
              k.load(k.advance(start, run * 32, kRunBytes), k.vectorOf(k.nest.sumType(), kRun));
          totals[run] = part == 0 ? sums : k.add(totals[run], sums);
        }
      }
      Values sums;
      for (Value total : totals)
        for (int64_t lane = 0; lane < kRun; ++lane)
          sums.push_back(k.element(total, lane));
      storeRows(pipeline, task, task.tile[0] * schedule.rows.size + pieceOf(slab) * kWarpRows,
                sums);
    });
  // A block's shared memory must outlast the others' loads from it.
  ptx::syncCluster(k, /*publishes=*/false);
}

} // namespace conv::hopper
