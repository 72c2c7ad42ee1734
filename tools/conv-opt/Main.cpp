#include "conv/Passes.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

extern "C" int convOptMain(int argc, char **argv) {
  mlir::registerTransformsPasses();
  conv::registerPasses();
  mlir::DialectRegistry registry;
  conv::registerDialects(registry);
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "The convolution compiler\n", registry));
}
