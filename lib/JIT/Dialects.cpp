// The dialects that a module may hold, with the upstream interfaces that raising and running need.
#include "ForeignDialects.h"
#include "conv/CodeGen/Binary.h"
#include "conv/Dialect/Conv/Hosting.h"
#include "conv/Dialect/Kernel/KernelOps.h"
#include "conv/Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Index/IR/IndexDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/TensorInferTypeOpInterfaceImpl.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"

using namespace mlir;

namespace conv {

void registerDialects(DialectRegistry &registry) {
  registry.insert<ConvDialect, kernel::KernelDialect, affine::AffineDialect,
                  bufferization::BufferizationDialect, func::FuncDialect, index::IndexDialect,
                  linalg::LinalgDialect, memref::MemRefDialect, tensor::TensorDialect,
                  tosa::TosaDialect>();
  tensor::registerInferTypeOpInterfaceExternalModels(registry);
  registerForeignDialects(registry);
  registerInterfaces(registry);
  registerKernelDialects(registry);
}

} // namespace conv
