#include "common/Tool.h"
#include "conv/Passes.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/ToolOutputFile.h"

/// Upstream's `main`, but for reading the input as the other tools do.
extern "C" int convOptMain(int argc, char **argv) {
  llvm::InitLLVM started(argc, argv);
  mlir::registerTransformsPasses();
  conv::registerPasses();
  mlir::DialectRegistry registry;
  conv::registerDialects(registry);
  return conv::runTool("conv-opt", [&] {
    auto [from, to] =
        mlir::registerAndParseCLIOptions(argc, argv, "The convolution compiler\n", registry);
    auto config = mlir::MlirOptMainConfig::createFromCLOptions();
    bool onlyLists = config.shouldShowDialects() || config.shouldListPasses();
    auto input = llvm::MemoryBuffer::getMemBufferCopy(onlyLists ? "" : conv::readText(from),
                                                      from == "-" ? "<stdin>" : from);
    std::string error;
    std::unique_ptr<llvm::ToolOutputFile> output = mlir::openOutputFile(to, &error);
    if (!output)
      conv::refuse(error);
    if (failed(mlir::MlirOptMain(output->os(), std::move(input), registry, config)))
      return 1;
    output->keep();
    return 0;
  });
}
