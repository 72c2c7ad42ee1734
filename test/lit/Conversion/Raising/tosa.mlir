// RUN: conv-opt %s --convert-tosa-to-conv --split-input-file --verify-diagnostics | FileCheck %s

!x = tensor<1x5x5x4xf32>
!w = tensor<4x3x3x4xf32>
!bias = tensor<4xf32>
!point = tensor<1xf32>

// A float has no zero point but zero, so it need not be a constant.
// CHECK-LABEL: @conv2d
// CHECK-NEXT: conv.forward %arg0, %arg1 layouts [nhwc, khwc, nhwc] dilations [1, 2] padding [1, [1, 3]] :
// CHECK-SAME: = %arg2 : tensor<4xf32> as c)
func.func @conv2d(%x: !x, %w: !w, %bias: !bias, %zero: !point) -> !x {
  %y = tosa.conv2d %x, %w, %bias, %zero, %zero
      {acc_type = f32, pad = array<i64: 1, 1, 1, 3>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 2>}
      : (!x, !w, !bias, !point, !point) -> !x
  return %y : !x
}

// CHECK-LABEL: @a_local_bound_asks_for_local_math
// CHECK-NEXT: conv.forward {{.*}} {conv.local}
func.func @a_local_bound_asks_for_local_math(%x: !x, %w: !w, %bias: !bias, %zero: !point) -> !x {
  %y = tosa.conv2d %x, %w, %bias, %zero, %zero {acc_type = f32, local_bound = true,
      pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (!x, !w, !bias, !point, !point) -> !x
  return %y : !x
}

!volume = tensor<1x2x2x2x4xf32>

// CHECK-LABEL: @conv3d
// CHECK-NEXT: conv.forward %arg0, %arg1 layouts [ndhwc, kdhwc, ndhwc] :
func.func @conv3d(%x: !volume, %w: tensor<4x1x1x1x4xf32>, %bias: !bias, %zero: !point) -> !volume {
  %y = tosa.conv3d %x, %w, %bias, %zero, %zero
      {acc_type = f32, pad = array<i64: 0, 0, 0, 0, 0, 0>, stride = array<i64: 1, 1, 1>, dilation = array<i64: 1, 1, 1>}
      : (!volume, tensor<4x1x1x1x4xf32>, !bias, !point, !point) -> !volume
  return %y : !volume
}

// CHECK-LABEL: @depthwise_conv2d
// CHECK: conv.forward %arg0, %{{.*}} layouts [nhwc, hwkc, nhwc] padding [1, 1] groups 4 :
func.func @depthwise_conv2d(%x: !x, %w: tensor<3x3x4x1xf32>, %bias: !bias, %zero: !point) -> !x {
  %y = tosa.depthwise_conv2d %x, %w, %bias, %zero, %zero
      {acc_type = f32, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (!x, tensor<3x3x4x1xf32>, !bias, !point, !point) -> !x
  return %y : !x
}

// CHECK-LABEL: @transpose_conv2d
// CHECK-NEXT: conv.forward %arg0, %arg1 layouts [nhwc, chwk, nhwc] strides [2, 2] padding {{\[\[}}1, 0], 0] transposed output_padding [0, 1] :
func.func @transpose_conv2d(%x: !x, %w: !w, %bias: !bias, %zero: !point) -> tensor<1x10x12x4xf32> {
  %y = tosa.transpose_conv2d %x, %w, %bias, %zero, %zero
      {acc_type = f32, out_pad = array<i64: -1, 0, 0, 1>, stride = array<i64: 2, 2>}
      : (!x, !w, !bias, !point, !point) -> tensor<1x10x12x4xf32>
  return %y : tensor<1x10x12x4xf32>
}

// CHECK-LABEL: @a_crop_after_it_is_its_padding
// CHECK-NEXT: conv.forward {{.*}} strides [2, 2] padding [1, [0, 2]] transposed : {{.*}} -> tensor<1x9x9x4xf32>
// CHECK-NOT: tosa
func.func @a_crop_after_it_is_its_padding(%x: !x, %w: !w, %bias: !bias, %zero: !point) -> tensor<1x9x9x4xf32> {
  %start = tosa.const_shape {values = dense<[0, 1, 0, 0]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %size = tosa.const_shape {values = dense<[1, 9, 9, 4]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %y = tosa.transpose_conv2d %x, %w, %bias, %zero, %zero
      {acc_type = f32, out_pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>}
      : (!x, !w, !bias, !point, !point) -> tensor<1x11x11x4xf32>
  %kept = tosa.slice %y, %start, %size : (tensor<1x11x11x4xf32>, !tosa.shape<4>, !tosa.shape<4>) -> tensor<1x9x9x4xf32>
  return %kept : tensor<1x9x9x4xf32>
}

// CHECK-LABEL: @pads_and_transposes_are_folded
// CHECK-NEXT: conv.forward %arg0, %arg1 layouts [nchw, khwc, nhwc] padding [1, 1] :
func.func @pads_and_transposes_are_folded(%x: tensor<1x4x5x5xf32>, %w: !w, %bias: !bias) -> !x {
  %zero = "tosa.const"() <{values = dense<0.0> : !point}> : () -> !point
  %pads = tosa.const_shape {values = dense<[0, 0, 1, 1, 1, 1, 0, 0]> : tensor<8xindex>} : () -> !tosa.shape<8>
  %last = tosa.transpose %x {perms = array<i32: 0, 2, 3, 1>} : (tensor<1x4x5x5xf32>) -> !x
  %padded = tosa.pad %last, %pads, %zero : (!x, !tosa.shape<8>, !point) -> tensor<1x7x7x4xf32>
  %y = tosa.conv2d %padded, %w, %bias, %zero, %zero
      {acc_type = f32, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (tensor<1x7x7x4xf32>, !w, !bias, !point, !point) -> !x
  return %y : !x
}

!half = tensor<1x5x5x2xf32>
!part = tensor<2x1x1x2xf32>

// CHECK-LABEL: @split_groups_are_joined
// CHECK: %[[W:.*]] = tosa.concat %arg1, %arg2 {axis = 0 : i32}
// CHECK: conv.forward %arg0, %[[W]] layouts [nhwc, khwc, nhwc] groups 2 :
// CHECK-NOT: tosa
// CHECK: return
func.func @split_groups_are_joined(%x: !x, %w0: !part, %w1: !part, %bias: tensor<2xf32>, %zero: !point) -> !x {
  %first = tosa.const_shape {values = dense<0> : tensor<4xindex>} : () -> !tosa.shape<4>
  %second = tosa.const_shape {values = dense<[0, 0, 0, 2]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %size = tosa.const_shape {values = dense<[1, 5, 5, 2]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %x0 = tosa.slice %x, %first, %size : (!x, !tosa.shape<4>, !tosa.shape<4>) -> !half
  %x1 = tosa.slice %x, %second, %size : (!x, !tosa.shape<4>, !tosa.shape<4>) -> !half
  %y0 = tosa.conv2d %x0, %w0, %bias, %zero, %zero
      {acc_type = f32, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (!half, !part, tensor<2xf32>, !point, !point) -> !half
  %y1 = tosa.conv2d %x1, %w1, %bias, %zero, %zero
      {acc_type = f32, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (!half, !part, tensor<2xf32>, !point, !point) -> !half
  %y = tosa.concat %y0, %y1 {axis = 3 : i32} : (!half, !half) -> !x
  return %y : !x
}

func.func @a_dynamic_bias_stays(%x: !x, %w: !w, %bias: tensor<?xf32>, %zero: !point) -> !x {
  // expected-remark @below {{'tosa.conv2d' is left as it is: its bias has a dynamic extent}}
  %y = tosa.conv2d %x, %w, %bias, %zero, %zero
      {acc_type = f32, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (!x, !w, tensor<?xf32>, !point, !point) -> !x
  return %y : !x
}

func.func @an_unranked_result_stays(%x: !x, %w: !w, %bias: !bias, %zero: !point) -> tensor<*xf32> {
  // expected-remark @below {{a tensor is unranked, or has an encoding}}
  %y = tosa.conv2d %x, %w, %bias, %zero, %zero
      {acc_type = f32, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (!x, !w, !bias, !point, !point) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

func.func @dynamic_groups_stay(%x: !x, %w: tensor<3x3x?x1xf32>, %bias: !bias, %zero: !point) -> !x {
  // expected-remark @below {{its number of groups is dynamic}}
  %y = tosa.depthwise_conv2d %x, %w, %bias, %zero, %zero
      {acc_type = f32, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (!x, tensor<3x3x?x1xf32>, !bias, !point, !point) -> !x
  return %y : !x
}

// -----

!x = tensor<1x5x5x3xi8>
!w = tensor<4x3x3x3xi8>
!y = tensor<1x5x5x4xi32>
!point = tensor<1xi8>

// CHECK-LABEL: @padding_holds_the_zero_point
// CHECK: %[[POINT:.*]] = arith.constant -128 : i8
// CHECK: %[[PADDED:.*]] = tensor.pad %arg0 low[0, 1, 1, 0] high[0, 1, 1, 0]
// CHECK: tensor.yield %[[POINT]]
// CHECK: linalg.reduce ins(%arg1
// CHECK: conv.forward %[[PADDED]], %arg1 layouts [nhwc, khwc, nhwc] :
func.func @padding_holds_the_zero_point(%x: !x, %w: !w, %bias: tensor<4xi32>) -> !y {
  %ofX = "tosa.const"() <{values = dense<-128> : !point}> : () -> !point
  %ofW = "tosa.const"() <{values = dense<0> : !point}> : () -> !point
  %y = tosa.conv2d %x, %w, %bias, %ofX, %ofW
      {acc_type = i32, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (!x, !w, tensor<4xi32>, !point, !point) -> !y
  return %y : !y
}
