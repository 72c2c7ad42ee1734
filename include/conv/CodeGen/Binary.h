// From a module of emitted kernels to code that the runtime loads.
#pragma once

#include "conv/Problem/Target.h"
#include "mlir/IR/BuiltinOps.h"

#include <map>

namespace mlir {
class OpPassManager;
class Pass;
} // namespace mlir

namespace conv {

struct Binary {
  std::string code;
  /// Where each CPU kernel starts.
  std::map<std::string, int64_t> entries;
};

/// Registers what emitted kernels are made of, and how it translates to LLVM.
void registerKernelDialects(mlir::DialectRegistry &registry, bool withAmd = true);
/// `--convert-kernel-to-target`, which loads only the dialects that `target` needs.
std::unique_ptr<mlir::Pass> createEmission(const std::string &emit, const Target &target);
/// Adds the passes that take emitted kernels to the LLVM, NVVM and ROCDL dialects.
void buildLoweringToLlvm(mlir::OpPassManager &manager, const Target &target);

/// Does what LLVM does only in a process's first compile, unless that has begun.
void wakeBackend(const Target &target);
/// Compiles lowered `kernels`. NVIDIA's code is PTX either way; any other is machine code, or its
/// text.
Binary compileKernels(mlir::ModuleOp kernels, const Target &target, bool asAssembly);

/// Lays the sections of a CPU object file out as one block that runs at any page-aligned address.
Binary linkFlat(llvm::StringRef object);

} // namespace conv
