// The C++ API: the dialects, the passes, and the pipeline that every tool uses.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace conv {

#define GEN_PASS_DECL
#include "conv/Passes.h.inc"

/// The passes of `--conv-pipeline` before `--conv-select-algorithm`.
void buildRaising(mlir::OpPassManager &manager);
/// Those after it, for a module that holds conv ops alone.
void buildLowering(mlir::OpPassManager &manager,
                   const ConvertKernelToTargetPassOptions &emission = {});

/// Registers the dialects that the pipeline reads and writes.
void registerDialects(mlir::DialectRegistry &registry);
/// Registers the passes and the pipeline for an opt-like tool.
void registerPasses();

} // namespace conv
