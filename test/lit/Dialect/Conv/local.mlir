// RUN: conv-opt %s --conv-select-algorithm=solver=Winograd --verify-diagnostics
// RUN: conv-opt %s --conv-outline --mlir-print-debuginfo | not conv-opt --conv-pipeline="solver=Winograd math=relaxed" 2>&1 | FileCheck %s

// CHECK: error: no solver applies. Winograd: rejected by {{.*}}local
!x = tensor<2x8x12x12xf32>
!w = tensor<8x8x3x3xf32>
func.func @only_the_marked_op_is_local(%x: !x, %w: !w) -> !x {
  %free = conv.forward %x, %w layouts [nchw, kchw, nchw] padding same : (!x, !w) -> !x
  // expected-error @below {{Winograd: rejected by}}
  %y = conv.forward %free, %w layouts [nchw, kchw, nchw] padding same {conv.local} : (!x, !w) -> !x
  return %y : !x
}
