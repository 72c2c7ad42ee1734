// RUN: conv-opt %s --conv-select-algorithm=target=sm_90a --verify-diagnostics | FileCheck %s
// RUN: conv-opt %s --conv-select-algorithm=target=sm_90a --convert-conv-to-kernel | FileCheck %s --check-prefix=KERNEL
// RUN: conv-opt %s --conv-select-algorithm="target=sm_90a explain=1" 2>&1 >/dev/null | FileCheck %s --check-prefix=WHY
// RUN: conv-opt %s --conv-select-algorithm="target=cpu explain=1" 2>&1 >/dev/null | FileCheck %s --check-prefix=CPU

!x = tensor<32x56x56x64xbf16>
!w = tensor<64x1x1x64xbf16>
!c = tensor<64xf32>

// CHECK-LABEL: @statistics_are_a_tail
// CHECK: placement tail
// KERNEL-LABEL: @statistics_are_a_tail
// KERNEL: kernel.contract {{.*}} kernel.stores = ["element", "count", "mean", "squares"]
// KERNEL: kernel.map {{.*}}kernel.label = "merge"
// WHY: remark: runs in the convolution's tail: about {{.*}} us together, and {{.*}} us apart
// CPU: remark: has a launch of its own: only the emitters for GPUs have tails
func.func @statistics_are_a_tail(%x: !x, %w: !w) -> (!x, !c, !c) {
  %y = conv.forward %x, %w layouts [nhwc, khwc, nhwc] : (!x, !w) -> !x
  %r:2 = conv.map(%v = %y : !x as nhwc) -> (mean !c as c, variance !c as c) {
    conv.yield %v, %v : f32, f32
  }
  return %y, %r#0, %r#1 : !x, !c, !c
}

// The workspace has no room for an image.
// KERNEL-LABEL: @a_result_that_only_the_tail_reads_is_not_stored
// KERNEL-SAME: memref<0xi8>)
func.func @a_result_that_only_the_tail_reads_is_not_stored(%x: !x, %w: !w) -> (!x, !x) {
  %y = conv.forward %x, %w layouts [nhwc, khwc, nhwc] : (!x, !w) -> !x
  %r:2 = conv.map(%v = %y : !x as nhwc) -> (!x as nhwc, !x as nhwc) {
    %negated = arith.negf %v : f32
    conv.yield %v, %negated : f32, f32
  }
  return %r#0, %r#1 : !x, !x
}

!pixels = tensor<32x56x56xf32>

// CHECK-LABEL: @what_cannot_be_met_runs_alone
// CHECK: placement alone
func.func @what_cannot_be_met_runs_alone(%x: !x, %w: !w) -> !pixels {
  %y = conv.forward %x, %w layouts [nhwc, khwc, nhwc] : (!x, !w) -> !x
  // expected-warning @below {{placement tail cannot be met, since its sums are by pixel}}
  %r = conv.map(%v = %y : !x as nhwc) -> (sum !pixels as nhw) placement tail {
    conv.yield %v : f32
  }
  return %r : !pixels
}

!padded = tensor<32x58x58x64xbf16>
!depthwise = tensor<64x3x3x1xbf16>

// CHECK-LABEL: @a_stencil_loads_through_a_map_and_a_view
// CHECK-COUNT-2: placement prologue
// KERNEL-LABEL: @a_stencil_loads_through_a_map_and_a_view
// KERNEL-NOT: kernel.map
// KERNEL: kernel.stencil {{.*}}edge = "reflect"{{.*}} prologue {
// KERNEL: arith.mulf
func.func @a_stencil_loads_through_a_map_and_a_view(%x: !x, %scale: !c, %w: !depthwise) -> !x {
  %scaled = conv.map(%v = %x : !x as nhwc, %s = %scale : !c as c) -> (!x as nhwc) placement prologue {
    %product = arith.mulf %v, %s : f32
    conv.yield %product : f32
  }
  %view = conv.view %scaled layout nhwc padding [1, 1] modes [reflect, reflect] placement prologue
      : (!x) -> !padded
  %y = conv.forward %view, %w layouts [nhwc, khwc, nhwc] groups 64 solver "DirectStencil"
      : (!padded, !depthwise) -> !x
  return %y : !x
}
