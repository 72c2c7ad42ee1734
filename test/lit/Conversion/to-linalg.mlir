// RUN: conv-opt %s --convert-conv-to-linalg --split-input-file --verify-diagnostics --mlir-print-local-scope | FileCheck %s

!x = tensor<2x4x9xf16>
!w = tensor<6x4x3xf16>
!y = tensor<2x6x5xf16>

// CHECK-LABEL: @sums_are_wide_and_rounded_after_the_epilogue
// CHECK: tensor.pad %arg0 low[0, 0, 1] high[0, 0, 1]
// CHECK: linalg.generic {{.*}} -> (d0, d3, d2 * 2 + d4)>{{.*}} outs(%{{.*}} : tensor<2x6x5xf32>)
// CHECK: linalg.generic {{.*}} ins(%{{.*}}, %arg2 : tensor<2x6x5xf32>, tensor<6xf16>)
// CHECK: arith.subf
// CHECK-NEXT: arith.truncf
func.func @sums_are_wide_and_rounded_after_the_epilogue(%x: !x, %w: !w, %mean: tensor<6xf16>) -> !y {
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] strides [2] padding [1] : (!x, !w) -> !y
      epilogue(%sum: f32, %m = %mean : tensor<6xf16> as c) {
    %centred = arith.subf %sum, %m : f32
    conv.yield %centred : f32
  }
  return %y : !y
}

// CHECK-LABEL: @a_data_gradient_spreads_its_operand_among_zeros
// CHECK: tensor.insert_slice %arg0 into %{{.*}}[0, 0, 2] [2, 6, 5] [1, 1, 2]
// CHECK: linalg.generic {{.*}} -> (d0, d1, d2 - d4 + 3)>
func.func @a_data_gradient_spreads_its_operand_among_zeros(%dy: !y, %w: !w) -> !x {
  %dx = conv.backward_data %dy, %w layouts [ncw, kcw, ncw] strides [2] padding [1] : (!y, !w) -> !x
  return %dx : !x
}

// CHECK-LABEL: @groups_get_a_loop
// CHECK: linalg.generic {{.*}} ins(%{{.*}} : tensor<2x2x2x11xf16>, tensor<2x2x3x5xf16>) outs(%{{.*}} : tensor<2x3x2x3xf32>)
func.func @groups_get_a_loop(%x: !x, %dy: !y) -> tensor<6x2x3xf16> {
  %dw = conv.backward_weights %x, %dy layouts [ncw, ncw, kcw] strides [2] padding [1] groups 2
      : (!x, !y) -> tensor<6x2x3xf16>
  return %dw : tensor<6x2x3xf16>
}

// CHECK-LABEL: @a_bias_gradient_multiplies_nothing
// CHECK: iterator_types = ["reduction", "parallel", "reduction"]
// CHECK-NOT: arith.mulf
func.func @a_bias_gradient_multiplies_nothing(%dy: !y) -> tensor<6xf32> {
  %db = conv.backward_bias %dy layouts [ncw, c] : (!y) -> tensor<6xf32>
  return %db : tensor<6xf32>
}

// -----

!x = tensor<1x1x?xf32>
func.func @same_padding_needs_static_extents(%x: !x, %w: tensor<1x1x3xf32>) -> !x {
  // expected-error @below {{'same' padding and data gradients need static spatial extents}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] padding same : (!x, tensor<1x1x3xf32>) -> !x
  return %y : !x
}

// -----

!x = tensor<1x1x?xf32>
func.func @a_gradient_states_its_extents(%dy: !x, %w: tensor<1x1x3xf32>) -> !x {
  // expected-error @below {{has a dynamic extent along w, which its operands do not determine}}
  %dx = conv.backward_data %dy, %w layouts [ncw, kcw, ncw] : (!x, tensor<1x1x3xf32>) -> !x
  return %dx : !x
}
