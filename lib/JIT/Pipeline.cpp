#include "conv/CodeGen/Binary.h"
#include "conv/Dialect/Conv/ConvOps.h"
#include "conv/Dialect/Kernel/KernelOps.h"
#include "conv/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

namespace conv {

#define GEN_PASS_REGISTRATION
#include "conv/Passes.h.inc"

void buildPipeline(OpPassManager &manager, std::unique_ptr<Pass> selection,
                   const ConvertKernelToTargetPassOptions &emission) {
  manager.addPass(createInferShapesPass());
  manager.addPass(std::move(selection));
  manager.addPass(createConvertConvToKernelPass());
  manager.addPass(createConvertKernelToTargetPass(emission));
}

void registerDialects(DialectRegistry &registry) {
  registry.insert<ConvDialect, kernel::KernelDialect, func::FuncDialect, tensor::TensorDialect>();
  registerKernelDialects(registry);
}

void registerPasses() {
  registerEachPasses();
  registerPassPipeline(
      "conv-pipeline",
      "Compile conv ops to a binary and launches; takes the options of --conv-select-algorithm",
      [](OpPassManager &manager, StringRef options,
         function_ref<LogicalResult(const Twine &)> fail) {
        std::unique_ptr<Pass> selection = createSelectAlgorithmPass();
        if (failed(selection->initializeOptions(options, fail)))
          return failure();
        buildPipeline(manager, std::move(selection));
        return success();
      },
      [](function_ref<void(const mlir::detail::PassOptions &)>) {});
}

} // namespace conv
