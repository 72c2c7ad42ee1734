// Copies and partial sums go through the one workspace, and the epilogue runs once, at the end.
// RUN: conv-opt %s --conv-select-algorithm=target=sm_90a --convert-conv-to-kernel | conv-opt --mlir-print-local-scope | FileCheck %s

!photos = tensor<128x224x224x3xf16>
!features = tensor<128x112x112x64xf16>

// CHECK-LABEL: @a_stem_folds_its_strides_into_its_channels
// CHECK-COUNT-2: kernel.reduce
// CHECK: extents [128, 16, 115, 115] strides [211600, 1, 1840, 16]
// CHECK: kernel.contract {{.*}}"wgmma"
func.func @a_stem_folds_its_strides_into_its_channels(%x: !photos, %w: tensor<64x7x7x3xf16>) -> !features {
  %y = conv.forward %x, %w layouts [nhwc, khwc, nhwc] strides [2, 2] padding [3, 3]
      : (!photos, tensor<64x7x7x3xf16>) -> !features
  return %y : !features
}

!x = tensor<128x32x32x64xf16>
!dy = tensor<128x30x30x64xf16>
!w = tensor<64x3x3x64xf16>

// CHECK-LABEL: @a_split_sum_is_finished_once
// CHECK: kernel.contract {{.*}}"part" "split" [[#PARTS:]]>
// CHECK-NOT: epilogue
// CHECK: kernel.reduce {{.*}}"part" "reduction" [[#PARTS]]>{{.*}} epilogue
// CHECK: arith.addf
func.func @a_split_sum_is_finished_once(%x: !x, %dy: !dy) -> !w {
  %dw = conv.backward_weights %x, %dy layouts [nhwc, nhwc, khwc] : (!x, !dy) -> !w epilogue(%sum: f32) {
    %twice = arith.addf %sum, %sum : f32
    conv.yield %twice : f32
  }
  return %dw : !w
}

!planes = tensor<100x96x32x32xf32>

// CHECK-LABEL: @a_depthwise_layer_is_a_stencil_with_no_copy
// CHECK-SAME: memref<0xi8>
// CHECK: kernel.stencil
func.func @a_depthwise_layer_is_a_stencil_with_no_copy(%x: !planes, %w: tensor<96x1x3x3xf32>) -> !planes {
  %y = conv.forward %x, %w layouts [nchw, kchw, nchw] padding same groups 96
      : (!planes, tensor<96x1x3x3xf32>) -> !planes
  return %y : !planes
}

// CHECK-LABEL: @int8x4_is_unpacked_first
// CHECK: kernel.reduce {{.*}} : !kernel.view<i8>, !kernel.view<i8>
// CHECK: arith.sitofp
func.func @int8x4_is_unpacked_first(%x: tensor<1x2x9x4xi8>, %w: tensor<5x2x3x4xi8>) -> tensor<1x5x7xf32> {
  %y = conv.forward %x, %w layouts [ncw4c, kcw4c, ncw] : (tensor<1x2x9x4xi8>, tensor<5x2x3x4xi8>) -> tensor<1x5x7xf32>
  return %y : tensor<1x5x7xf32>
}
