// Every direction is a nest over views.
// RUN: conv-opt %s --conv-select-algorithm=target=sm_80 --convert-conv-to-kernel --mlir-print-local-scope | FileCheck %s

!x = tensor<2x16x20xf32>
!w = tensor<32x16x3xf32>
!y = tensor<2x32x10xf32>

// CHECK-LABEL: @forward
// CHECK: kernel.view %arg0[0] affine_map<(d0, d1, d2, d3, d4) -> (d0, d2, d3 * 2 + d4 - 1)> extents [2, 16, 20]
// CHECK: kernel.contract {{.*}}"n" "row" 2>{{.*}}"k" "column" 32>{{.*}}"c" "reduction" 16>{{.*}}"ow" "row" 10>{{.*}}"rw" "reduction" 3>
func.func @forward(%x: !x, %w: !w) -> !y {
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] strides [2] padding [1]
      solver "ImplicitGemm" config "64x64x16" : (!x, !w) -> !y
  return %y : !y
}

// CHECK-LABEL: @a_strided_data_gradient_is_phases_of_one_launch
// CHECK: kernel.contract {{.*}}"phase_w" "phase" 2>{{.*}}"tw" "reduction" 2 below
// CHECK-NEXT: return
func.func @a_strided_data_gradient_is_phases_of_one_launch(%dy: !y, %w: !w) -> !x {
  %dx = conv.backward_data %dy, %w layouts [ncw, kcw, ncw] strides [2] padding [1]
      solver "ImplicitGemm" config "64x64x16" : (!y, !w) -> !x
  return %dx : !x
}

// CHECK-LABEL: @a_weight_gradient_sums_over_pixels
// CHECK: kernel.contract {{.*}}"n" "reduction" 2>{{.*}}"k" "row" 32>{{.*}}"ow" "reduction" 10>{{.*}}"rw" "column" 3>
func.func @a_weight_gradient_sums_over_pixels(%x: !x, %dy: !y) -> !w {
  %dw = conv.backward_weights %x, %dy layouts [ncw, ncw, kcw] strides [2] padding [1]
      solver "ImplicitGemm" config "64x64x16" : (!x, !y) -> !w
  return %dw : !w
}

// CHECK-LABEL: @a_bias_gradient_has_one_input
// CHECK: kernel.reduce {{.*}}"n" "reduction" 2>{{.*}}"c" "batch" 32>{{.*}}"w" "reduction" 10>
func.func @a_bias_gradient_has_one_input(%dy: !y) -> tensor<32xf32> {
  %db = conv.backward_bias %dy layouts [ncw, c] : (!y) -> tensor<32xf32>
  return %db : tensor<32xf32>
}

// CHECK-LABEL: @an_empty_batch_gives_a_gradient_of_zeros
// CHECK: kernel.view %arg0[0] {{.*}} extents [0]
// CHECK: kernel.reduce
func.func @an_empty_batch_gives_a_gradient_of_zeros(%x: tensor<16x0x20xf32>, %dy: tensor<0x32x18xf32>) -> !w {
  %dw = conv.backward_weights %x, %dy layouts [cnw, ncw, kcw] : (tensor<16x0x20xf32>, tensor<0x32x18xf32>) -> !w
  return %dw : !w
}
