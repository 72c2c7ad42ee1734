// The conv dialect. docs/conv-dialect.md is its manual.
#pragma once

#include "conv/Problem/Problem.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "conv/Dialect/Conv/ConvOpsDialect.h.inc"
#include "conv/Dialect/Conv/ConvOpsInterfaces.h.inc"
#define GET_ATTRDEF_CLASSES
#include "conv/Dialect/Conv/ConvOpsAttrs.h.inc"
#define GET_OP_CLASSES
#include "conv/Dialect/Conv/ConvOps.h.inc"

namespace conv {

/// The ops that every target computes without a library, and that cannot trap.
bool isEpilogueOp(mlir::Operation &op);
bool isEpilogueType(mlir::Type type);
/// Whether `op` is a cast to the nearest f16 or bf16 that is only widened again. A region has no
/// other values of those types.
bool roundsToHalf(mlir::Operation &op);

} // namespace conv
