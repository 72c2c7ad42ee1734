// A function of a module with other ops, compiled for the CPU by upstream's lowerings.
#pragma once

#include "HostArray.h"
#include "conv/JIT/Compilation.h"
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

  std::vector<HostArray> run(std::vector<HostArray> &arguments);

  /// A scalar is an array of rank 0. A function that returns nothing gives its last memref.
  std::vector<ArrayType> parameters, results;

private:
  std::unique_ptr<mlir::ExecutionEngine> engine;
  std::string name;
  std::vector<bool> areScalars;
  std::optional<size_t> writtenArgument;
};

/// Adds the passes from tensors and TOSA down to the LLVM dialect. They free buffers unless the
/// module does.
void buildHostLowering(mlir::OpPassManager &manager, bool moduleFrees);
/// Registers the interfaces that they rely on.
void registerHostInterfaces(mlir::DialectRegistry &registry);

} // namespace conv
