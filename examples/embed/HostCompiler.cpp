// A compiler that hands the convolutions of a module to conv-opt, and keeps the other ops.
#include "conv/Passes.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"

int main(int argc, char **argv) {
  if (argc != 2) {
    llvm::errs() << "usage: host-compiler FILE.mlir\n";
    return 2;
  }
  mlir::DialectRegistry registry;
  conv::registerDialects(registry);
  mlir::MLIRContext context(registry);
  auto module = mlir::parseSourceFile<mlir::ModuleOp>(argv[1], &context);

  mlir::PassManager passes(&context);
  conv::buildRaising(passes);
  passes.addPass(conv::createSelectAlgorithmPass({.target = "cpu"}));
  passes.addPass(conv::createConvertConvToRuntimePass());
  if (!module || mlir::failed(passes.run(*module)))
    return 1;
  module->print(llvm::outs());
}
