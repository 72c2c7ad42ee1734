#include "conv/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

namespace conv {

#define GEN_PASS_REGISTRATION
#include "conv/Passes.h.inc"

void buildRaising(OpPassManager &manager) {
  manager.addPass(createConvertTosaToConvPass());
  manager.addPass(createConvertLinalgToConvPass());
  manager.addPass(createFuseEpiloguePass());
  manager.addPass(createInferShapesPass());
}

void buildLowering(OpPassManager &manager, const ConvertKernelToTargetPassOptions &emission) {
  manager.addPass(createConvertConvToKernelPass());
  manager.addPass(createConvertKernelToTargetPass(emission));
}

void registerPasses() {
  registerEachPasses();
  registerPassPipeline(
      "conv-pipeline",
      "Raise, fuse and compile convolutions; takes the options of --conv-select-algorithm",
      [](OpPassManager &manager, StringRef options,
         function_ref<LogicalResult(const Twine &)> fail) {
        std::unique_ptr<Pass> selection = createSelectAlgorithmPass();
        if (failed(selection->initializeOptions(options, fail)))
          return failure();
        buildRaising(manager);
        manager.addPass(std::move(selection));
        manager.addPass(createConvertConvToRuntimePass({.unlessStandalone = true}));
        buildLowering(manager);
        return success();
      },
      [](function_ref<void(const mlir::detail::PassOptions &)>) {});
}

} // namespace conv
