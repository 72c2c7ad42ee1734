#include "Pipeline.h"
#include "conv/CodeGen/Ptx.h"
#include "conv/Problem/Error.h"

namespace conv {

static void setUp(const hopper::Pipeline &pipeline) {
  Kernel &k = pipeline.k;
  k.when(k.thread == 0, [&] {
    for (Value map : k.tensorMaps)
      ptx::prefetchTensorMap(k, map);
    for (int64_t stage = 0; stage < pipeline.schedule.stages; ++stage) {
      ptx::initBarrier(k, pipeline.fullBarrier(stage), 1);
      ptx::initBarrier(k, pipeline.emptyBarrier(stage), 4 * pipeline.schedule.consumers);
    }
    ptx::publishBarriers(k);
  });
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
                .localBytes = schedule.sharedBytes(),
                .maps = {schedule.operands[0].load.map, schedule.operands[1].load.map}};
  launch.movesRegisters = schedule.movesRegisters(request.planned.nest);
  for (const HopperOperand &operand : schedule.operands)
    llvm::append_range(launch.limits, operand.load.limits);
  Kernel k(request, launch, tile.resident);
  hopper::Pipeline pipeline{k, schedule,
                            launch.blocks.isConstant() ? launch.blocks.typical() : schedule.slots};
  setUp(pipeline);

  bool movesRegisters = launch.movesRegisters;
  Index warp = ptx::uniform(k, k.thread / 32), warpgroup = warp / 4;
  k.branch(
      warpgroup == schedule.consumers,
      [&] {
        if (movesRegisters)
          ptx::setRegisters(k, HopperSchedule::kProducerRegisters, /*grows=*/false);
        k.when(warp % 4 == 0, [&] { k.when(ptx::electLane(k), [&] { produce(pipeline); }); });
        return Values();
      },
      [&] {
        if (movesRegisters)
          ptx::setRegisters(k, schedule.consumerRegisters(), /*grows=*/true);
        consume(pipeline, warpgroup.knownIn({0, schedule.consumers - 1}));
        return Values();
      });
  return launch;
}

} // namespace conv
