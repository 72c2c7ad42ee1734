// A function of a module with other ops, compiled for the CPU by upstream's lowerings.
#pragma once

#include "conv/JIT/Compilation.h"
#include "conv/Trial/HostTensor.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir {
class ExecutionEngine;
} // namespace mlir

namespace conv {

/// The public function named `entry` or, if that is empty, the only one.
mlir::func::FuncOp findEntry(mlir::ModuleOp module, std::string_view entry);

class HostProgram {
public:
  /// The module has no conv ops left.
  HostProgram(Compilation &compilation, std::string_view entry);
  ~HostProgram();

  /// The arguments are packed.
  std::vector<HostTensor> run(std::vector<HostTensor> &arguments);

  /// Their extents may be dynamic.
  std::vector<Tensor> parameters, results;

private:
  std::unique_ptr<mlir::ExecutionEngine> engine;
  std::string name;
};

/// Adds the passes from tensors and TOSA down to the LLVM dialect.
void buildHostLowering(mlir::OpPassManager &manager);
/// Registers the interfaces that they rely on.
void registerHostInterfaces(mlir::DialectRegistry &registry);

} // namespace conv
