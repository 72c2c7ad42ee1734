// RUN: conv-opt %s --conv-select-algorithm="target=sm_90a solver=ImplicitGemm" --convert-conv-to-kernel \
// RUN:     --convert-kernel-to-target=emit=ir | FileCheck %s

// The first two ops share no result, and run side by side. The second reads before it waits, so the
// first admits it only after its own wait and, in one block, a release fence.
// CHECK-LABEL: llvm.func @contract_0
// CHECK: griddepcontrol wait
// CHECK: scf.if
// CHECK-NEXT: fence.acq_rel.gpu
// CHECK: griddepcontrol launch_dependents
// CHECK-LABEL: llvm.func @contract_1
// CHECK: griddepcontrol wait
// CHECK-NEXT: llvm.return

// The fourth op reads nothing of the third's, but overwrites a tensor that the third reads.
// CHECK-LABEL: llvm.func @contract_2
// CHECK-NOT: fence.acq_rel.gpu
// CHECK-NOT: llvm.func

!x = tensor<8x16x64xf32>
!w = tensor<16x16x1xf32>
func.func @branches(%x: !x, %w: !w) -> !x {
  %a = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, !w) -> !x
  %b = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, !w) -> !x
  %y = conv.forward %a, %w layouts [ncw, kcw, ncw] : (!x, !w) -> !x
  %c = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, !w) -> !x
  return %y : !x
}
