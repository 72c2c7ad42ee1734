// RUN: conv-opt %s | conv-opt | FileCheck %s
// RUN: conv-opt %s --mlir-print-op-generic | conv-opt | FileCheck %s
// RUN: conv-opt %s --emit-bytecode | conv-opt | FileCheck %s

// CHECK-LABEL: @every_window_attribute
// CHECK: layouts [nhwc, hwck, nchw] strides [2, 1] dilations [1, 2] padding [1, [0, 3]] groups 2 :
func.func @every_window_attribute(%x: tensor<1x8x8x4xf16>, %w: tensor<3x3x2x6xf16>) {
  %y = conv.forward %x, %w layouts [nhwc, hwck, nchw] groups 2 padding [1, [0, 3]]
      dilations [1, 2] strides [2, 1] : (tensor<1x8x8x4xf16>, tensor<3x3x2x6xf16>) -> tensor<1x6x4x7xf16>
  return
}

// CHECK-LABEL: @transposed_gradients
// CHECK: conv.backward_data {{.*}} transposed output_padding [1]
// CHECK: conv.backward_weights {{.*}} transposed output_padding [1]
// CHECK: conv.backward_bias %{{.*}} layouts [ncw, c] : (tensor<1x3x10xf32>) -> tensor<3xf32>
func.func @transposed_gradients(%x: tensor<1x2x4xf32>, %w: tensor<2x3x3xf32>, %dy: tensor<1x3x10xf32>) {
  %dx = conv.backward_data %dy, %w layouts [ncw, kcw, ncw] strides [2] transposed output_padding [1]
      : (tensor<1x3x10xf32>, tensor<2x3x3xf32>) -> tensor<1x2x4xf32>
  %dw = conv.backward_weights %x, %dy layouts [ncw, ncw, kcw] strides [2] transposed output_padding [1]
      : (tensor<1x2x4xf32>, tensor<1x3x10xf32>) -> tensor<2x3x3xf32>
  %db = conv.backward_bias %dy layouts [ncw, c] : (tensor<1x3x10xf32>) -> tensor<3xf32>
  return
}

// CHECK-LABEL: @int8x4
// CHECK: layouts [ncw4c, kcw4c, ncw] padding same lowp_quant 2.500000e-01 solver "DirectStencil" config "blocks"
func.func @int8x4(%x: tensor<1x2x9x4xi8>, %w: tensor<5x2x3x4xi8>) {
  %y = conv.forward %x, %w layouts [ncw4c, kcw4c, ncw] padding same lowp_quant 0.25
      solver "DirectStencil" config "blocks" : (tensor<1x2x9x4xi8>, tensor<5x2x3x4xi8>) -> tensor<1x5x9xf32>
  return
}

!view = tensor<1x2x4xf16, #conv.storage<strides [0, 16, -1] align 2>>

// CHECK-LABEL: @epilogue_on_a_view
// CHECK-SAME: #conv.storage<strides [0, 16, -1] align 2>
// CHECK: epilogue(%[[SUM:.*]]: f32, %[[B:.*]] = %{{.*}} : tensor<3xf16> as c, %{{.*}} = %{{.*}} : tensor<i8>) {
// CHECK-NEXT: arith.addf %[[SUM]], %[[B]]
func.func @epilogue_on_a_view(%x: !view, %w: tensor<3x2x1xf16>, %bias: tensor<3xf16>, %scalar: tensor<i8>) {
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!view, tensor<3x2x1xf16>) -> tensor<1x3x4xf16>
      epilogue(%sum: f32, %b = %bias : tensor<3xf16> as c, %s = %scalar : tensor<i8>) {
    %biased = arith.addf %sum, %b : f32
    conv.yield %biased : f32
  }
  return
}

// CHECK-LABEL: @a_scalar_may_be_unaligned
// CHECK-SAME: tensor<i8, #conv.storage<strides [] align 1>>
func.func private @a_scalar_may_be_unaligned(tensor<i8, #conv.storage<strides [] align 1>>)
