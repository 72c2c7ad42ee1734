// RUN: conv-opt %s --conv-select-algorithm="target=sm_80 explain" 2>&1 | FileCheck %s --check-prefix=WHY
// RUN: conv-opt %s --conv-select-algorithm="target=sm_90a compute-units=114" | FileCheck %s
// RUN: not conv-opt %s --conv-select-algorithm="solver=ImplicitGemmWgmma" 2>&1 | FileCheck %s --check-prefix=FORCED
// RUN: not conv-opt %s --conv-pipeline="target=sm_91" 2>&1 | FileCheck %s --check-prefix=TARGET

// WHY: remark: chose ImplicitGemm
// WHY: note: ImplicitGemmWgmma: rejected by has-wgmma: the target is sm_80; only sm_90a has
// WHY: note: ImplicitGemm: {{.*}}, about {{.*}} us, 0 bytes of workspace
// WHY: warning: DirectStencil has no config 'gone'
// FORCED: error: no solver applies. ImplicitGemmWgmma: rejected by has-wgmma: the target is cpu
// TARGET: error: unknown target 'sm_91'; the targets are cpu,

// CHECK: conv.target = #conv.target<"sm_90a", compute_units = 114
!x = tensor<8x56x56x64xf16>
!w = tensor<64x3x3x64xf16>
func.func @layers(%x: !x, %w: !w) {
  // CHECK: solver "ImplicitGemmWgmma" config
  %free = conv.forward %x, %w layouts [nhwc, khwc, nhwc] padding same : (!x, !w) -> !x
  // CHECK: solver "DirectStencil" config "{{[0-9x]+}}
  %named = conv.forward %x, %w layouts [nhwc, khwc, nhwc] padding same solver "DirectStencil" config "gone"
      : (!x, !w) -> !x
  return
}
