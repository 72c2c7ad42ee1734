// RUN: conv-opt %s --conv-select-algorithm="target=sm_90a shapes=any" 2>&1 | FileCheck %s --check-prefix=MARKED
// RUN: conv-opt %s --conv-pipeline="target=sm_90a shapes=any" | conv-opt | FileCheck %s
// RUN: conv-opt %s --conv-pipeline="target=sm_90a" | FileCheck %s --check-prefix=EXACT --implicit-check-not=kernel.formulas
// RUN: not conv-opt %s --conv-select-algorithm="shapes=some" 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// RUN: not conv-opt %s --conv-select-algorithm="shapes=any solver=GemmFwdRest" 2>&1 | FileCheck %s --check-prefix=SOLVER

// MARKED: solver "ImplicitGemmWgmma" {{.*}}conv.any_sizes = array<i64: 0, 1, 2>
// CHECK: func.func @layer({{.*}}kernel.formulas{{.*}}kernel.size_ranges = array<i64: 1, {{[0-9]+}}, 3, {{[0-9]+}}, 3, {{[0-9]+}}>
// CHECK-NEXT: kernel.launch {{.*}} maps {{.*}}kernel.arguments = [{{.*}}kernel.limits = [
// CHECK: kernel.binary {{.*}}wgmma.mma_async
// EXACT: kernel.launch
// UNKNOWN: error: shapes is 'some', but must be 'exact' or 'any'
// SOLVER: error: {{.*}}rejected by takes-any-size

!x = tensor<8x56x56x64xf16>
!y = tensor<8x54x54x64xf16>
func.func @layer(%x: !x, %w: tensor<64x3x3x64xf16>) -> !y {
  %y = conv.forward %x, %w layouts [nhwc, khwc, nhwc] : (!x, tensor<64x3x3x64xf16>) -> !y
  return %y : !y
}
