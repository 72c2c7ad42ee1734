// GEMM is a copy that unfolds or folds the windows, and a plain matrix product.
// RUN: conv-opt %s --conv-select-algorithm="target=sm_80 algorithm=GEMM" --convert-conv-to-kernel \
// RUN:     | conv-opt --mlir-print-local-scope | grep -v "= kernel.view" | FileCheck %s

!x = tensor<2x4x8x8xf32>
!w = tensor<16x4x3x3xf32>
!y = tensor<2x16x6x6xf32>

// CHECK-LABEL: @im2col
// CHECK-SAME: memref<5184xi8>
// CHECK-NEXT: kernel.repeat 2
// CHECK-NEXT: kernel.reduce {{.*}}"rh" "batch" 3>
// CHECK-NEXT: kernel.contract {{.*}}"c_rh_rw" "reduction" 36>
func.func @im2col(%x: !x, %w: !w) -> !y {
  %y = conv.forward %x, %w layouts [nchw, kchw, nchw] : (!x, !w) -> !y
  return %y : !y
}

// CHECK-LABEL: @col2im
// CHECK-NEXT: kernel.repeat 2
// CHECK-NEXT: kernel.contract {{.*}}"k" "reduction" 16>
// CHECK-NEXT: kernel.reduce {{.*}}"th" "reduction" 3>{{.*}}"tw" "reduction" 3>
func.func @col2im(%dy: !y, %w: !w) -> !x {
  %dx = conv.backward_data %dy, %w layouts [nchw, kchw, nchw] : (!y, !w) -> !x
  return %dx : !x
}

// CHECK-LABEL: @each_image_adds_to_the_weight_gradient
// CHECK-NEXT: kernel.scratch
// CHECK-NEXT: kernel.repeat 2
// CHECK-NEXT: kernel.reduce {{.*}}"rh" "batch" 3>
// CHECK-NEXT: kernel.contract {{.*}}"oh_ow" "reduction" 36>
// CHECK-NEXT: kernel.reduce {{.*}}"term" "reduction" 2>
func.func @each_image_adds_to_the_weight_gradient(%x: !x, %dy: !y) -> !w {
  %dw = conv.backward_weights %x, %dy layouts [nchw, nchw, kchw] : (!x, !y) -> !w
  return %dw : !w
}

!point = tensor<16x4x1x1xf32>

// CHECK-LABEL: @a_pointwise_layer_copies_nothing
// CHECK-SAME: memref<0xi8>
// CHECK-NEXT: kernel.contract
// CHECK-NEXT: return
func.func @a_pointwise_layer_copies_nothing(%x: tensor<2x4x16x16xf32>, %w: !point) -> tensor<2x16x16x16xf32> {
  %y = conv.forward %x, %w layouts [nchw, kchw, nchw] : (tensor<2x4x16x16xf32>, !point) -> tensor<2x16x16x16xf32>
  return %y : tensor<2x16x16x16xf32>
}

// CHECK-LABEL: @nor_does_its_data_gradient
// CHECK-SAME: memref<0xi8>
// CHECK-NEXT: kernel.contract
// CHECK-NEXT: return
func.func @nor_does_its_data_gradient(%dy: tensor<2x16x8x8xf32>, %w: !point) -> !x {
  %dx = conv.backward_data %dy, %w layouts [nchw, kchw, nchw] : (tensor<2x16x8x8xf32>, !point) -> !x
  return %dx : !x
}

!half = tensor<2x16x4x4xf32>

// CHECK-LABEL: @a_stride_gathers_the_pixels
// CHECK-NEXT: kernel.reduce {{.*}}"n" "batch" 2>{{.*}}"oh" "batch" 4>
// CHECK-NEXT: kernel.contract {{.*}}"c" "reduction" 4>
func.func @a_stride_gathers_the_pixels(%x: !x, %w: !point) -> !half {
  %y = conv.forward %x, %w layouts [nchw, kchw, nchw] strides [2, 2] : (!x, !point) -> !half
  return %y : !half
}

// CHECK-LABEL: @its_data_gradient_spreads_them
// CHECK-NEXT: kernel.contract {{.*}}"k" "reduction" 16>
// CHECK-NEXT: kernel.reduce {{.*}}"phase_h" "batch" 2>
func.func @its_data_gradient_spreads_them(%dy: !half, %w: !point) -> !x {
  %dx = conv.backward_data %dy, %w layouts [nchw, kchw, nchw] strides [2, 2] : (!half, !point) -> !x
  return %dx : !x
}
