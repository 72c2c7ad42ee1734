#include "Gatherer.h"
#include "conv/CodeGen/Ptx.h"
#include "conv/Problem/Error.h"

namespace conv {

static void setUp(const hopper::Pipeline &pipeline) {
  Kernel &k = pipeline.k;
  int64_t fillers = (pipeline.schedule.usesTma() ? 1 : 0) + (pipeline.schedule.gathers() ? 4 : 0);
  k.when(k.thread == 0, [&] {
    for (Value map : k.tensorMaps)
      ptx::prefetchTensorMap(k, map);
    for (int64_t stage = 0; stage < pipeline.schedule.stages; ++stage) {
      ptx::initBarrier(k, pipeline.fullBarrier(stage), fillers);
      ptx::initBarrier(k, pipeline.emptyBarrier(stage),
                       4 * pipeline.schedule.consumers * pipeline.schedule.receivers());
    }
    ptx::publishBarriers(k);
  });
  if (pipeline.schedule.receivers() > 1)
    ptx::syncCluster(k, /*publishes=*/false);
  else
    ptx::syncBlock(k);
  k.awaitEarlierKernels();
}

Launch emitHopperContraction(const KernelRequest &request, const Tile &tile) {
  std::optional<HopperSchedule> fitted =
      HopperSchedule::of(request.planned.nest, tile, request.target);
  if (!fitted)
    refuse("TMA cannot load these views in this tile, or the tile does not fit");
  const HopperSchedule &schedule = *fitted;
  Launch launch{.blocks = schedule.blocks(request.planned.nest),
                .threads = schedule.threads(),
                .localBytes = schedule.sharedBytes()};
  launch.movesRegisters = schedule.movesRegisters;
  for (const HopperOperand &operand : schedule.operands)
    if (!operand.gather) {
      launch.maps.push_back(operand.load.map);
      llvm::append_range(launch.limits, operand.load.limits);
    }
  Kernel k(request, launch, tile.resident);
  // The cache could not keep such a result for its reader, and writes it out faster when told so.
  constexpr double kUncachedBytes = 90e6;
  k.streamsStores = footprint(k.nest, k.nest.output) > kUncachedBytes;
  hopper::Pipeline pipeline{k, schedule,
                            launch.blocks.isConstant() ? launch.blocks.typical() : schedule.slots};
  if (schedule.clusterBlocks() > 1)
    ptx::markCluster(k, schedule.clusterBlocks());
  setUp(pipeline);

  auto takeRegisters = [&](int64_t count) {
    if (schedule.movesRegisters)
      ptx::setRegisters(k, count, /*grows=*/count > schedule.registersAtLaunch());
  };
  Index warp = ptx::uniform(k, k.thread / 32), warpgroup = warp / 4;
  k.branch(
      Index(schedule.consumers - 1) < warpgroup,
      [&] {
        takeRegisters(schedule.producerRegisters);
        if (schedule.gathers())
          produceInTeams(pipeline,
                         (warpgroup - schedule.consumers).knownIn({0, schedule.producers - 1}));
        else
          k.when(warp % 4 == 0, [&] { k.when(ptx::electLane(k), [&] { produce(pipeline); }); });
        return Values();
      },
      [&] {
        takeRegisters(schedule.consumerRegisters);
        consume(pipeline, warpgroup.knownIn({0, schedule.consumers - 1}));
        return Values();
      });
  return launch;
}

} // namespace conv
