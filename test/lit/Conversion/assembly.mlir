// RUN: conv-opt %s --conv-select-algorithm="target=gfx803 policy=miopen" --convert-conv-to-kernel | conv-opt | FileCheck %s

!x = tensor<2x32x16x18xf32>
!w = tensor<64x32x3x3xf32>
!y = tensor<2x64x7x8xf32>

// CHECK-LABEL: @forward_at_stride_2
// CHECK-NEXT: "miopenSp3AsmConvRxSU" in "conv_3x3_wheel_alpha_v9_0_15_stride_2_dec.s" metadata 5
// CHECK-SAME: grid [32768, 1, 1] workgroup [512, 1, 1]
// CHECK-SAME: words [2, 32, 16, 18, 64, 64, 0, {{(0, ){9}3, 3, 0, 0, 7, 8]}}
// CHECK-SAME: (%arg0, %arg1, %arg2) offsets [0, 0, 0] slots [32, 40, 48]
func.func @forward_at_stride_2(%x: !x, %w: !w) -> !y {
  %y = conv.forward %x, %w layouts [nchw, kchw, nchw] strides [2, 2] solver "ConvBinWinogradRxS" : (!x, !w) -> !y
  return %y : !y
}

// CHECK-LABEL: @data_gradient_reverses_the_filter
// CHECK-NEXT: "conv_3x3_wheel_alpha_v9_0_15_stride_2_dil.s"
// CHECK-SAME: words [2, 64, 7, 8, 32, 64, 7, {{(0, ){9}3, 3, 2, 2, 16, 18]}}
func.func @data_gradient_reverses_the_filter(%dy: !y, %w: !w) -> !x {
  %dx = conv.backward_data %dy, %w layouts [nchw, kchw, nchw] strides [2, 2] solver "ConvBinWinogradRxS" : (!y, !w) -> !x
  return %dx : !x
}

// The slope 0.25 is 1048576000 as bits.
// CHECK-LABEL: @bias_and_leaky_relu_are_fused
// CHECK-NEXT: "miopenSp3AsmConvRxSU_CBA"
// CHECK-SAME: words [2, 32, 16, 18, 64, 64, 384, {{.*}}, 1048576000](%arg0, %arg1, %arg3, %arg2) {{.*}} slots [32, 40, 48, 88]
func.func @bias_and_leaky_relu_are_fused(%x: !x, %w: !w, %bias: tensor<64xf32>) -> !y {
  %y = conv.forward %x, %w layouts [nchw, kchw, nchw] strides [2, 2] : (!x, !w) -> !y
      epilogue(%sum: f32, %b = %bias : tensor<64xf32> as c) {
    %zero = arith.constant 0.0 : f32
    %slope = arith.constant 0.25 : f32
    %biased = arith.addf %b, %sum : f32
    %positive = arith.cmpf ogt, %biased, %zero : f32
    %scaled = arith.mulf %biased, %slope : f32
    %leaky = arith.select %positive, %biased, %scaled : f32
    conv.yield %leaky : f32
  }
  return %y : !y
}

// CHECK-LABEL: @any_other_epilogue_is_generated
// CHECK-NOT: call_asm
// CHECK: kernel.contract
func.func @any_other_epilogue_is_generated(%x: !x, %w: !w) -> !y {
  %y = conv.forward %x, %w layouts [nchw, kchw, nchw] strides [2, 2] : (!x, !w) -> !y epilogue(%sum: f32) {
    %negated = arith.negf %sum : f32
    conv.yield %negated : f32
  }
  return %y : !y
}

// CHECK-LABEL: @stem
// CHECK-NEXT: "gcnAsmConv7x7c3h224w224k64u2v2p3q3f1" {{.*}} grid [128, 896, 2] workgroup [64, 8, 1]
// CHECK-SAME: slots [0, 8, 16]
func.func @stem(%x: tensor<2x3x224x224xf32>, %w: tensor<64x3x7x7xf32>) -> tensor<2x64x112x112xf32> {
  %y = conv.forward %x, %w layouts [nchw, kchw, nchw] strides [2, 2] padding [3, 3]
      : (tensor<2x3x224x224xf32>, tensor<64x3x7x7xf32>) -> tensor<2x64x112x112xf32>
  return %y : tensor<2x64x112x112xf32>
}
