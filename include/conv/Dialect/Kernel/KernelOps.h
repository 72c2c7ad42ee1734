// The kernel dialect, which is internal. docs/kernel-dialect.md gives its rationale.
#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "conv/Dialect/Kernel/KernelOpsDialect.h.inc"
#include "conv/Dialect/Kernel/KernelOpsInterfaces.h.inc"
#define GET_TYPEDEF_CLASSES
#include "conv/Dialect/Kernel/KernelOpsTypes.h.inc"
#define GET_ATTRDEF_CLASSES
#include "conv/Dialect/Kernel/KernelOpsAttrs.h.inc"
#define GET_OP_CLASSES
#include "conv/Dialect/Kernel/KernelOps.h.inc"
