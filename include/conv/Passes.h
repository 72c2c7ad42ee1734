// The passes, and the pipeline that every tool and API uses.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace conv {

#define GEN_PASS_DECL
#include "conv/Passes.h.inc"

/// Adds `--conv-pipeline` to `manager`, with `selection` as its `--conv-select-algorithm`.
void buildPipeline(mlir::OpPassManager &manager, std::unique_ptr<mlir::Pass> selection,
                   const ConvertKernelToTargetPassOptions &emission = {});

/// Registers the dialects that the pipeline reads and writes.
void registerDialects(mlir::DialectRegistry &registry);
/// Registers the passes and the pipeline for an opt-like tool.
void registerPasses();

} // namespace conv
