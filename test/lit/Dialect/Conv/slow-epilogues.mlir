// Functions of the sum need several warpgroups to hide their latency: three consumers, or two blocks.
// RUN: conv-opt %s --conv-select-algorithm=target=sm_90a | FileCheck %s

!x = tensor<128x28x28x40xbf16>
!w = tensor<240x1x1x40xbf16>
!y = tensor<128x28x28x240xbf16>

// CHECK-LABEL: @silu
// CHECK: solver "ImplicitGemmWgmma" config "{{192x[^"]*|(128|256)x[^"]*-pair[^"]*}}"
func.func @silu(%x: !x, %w: !w) -> !y {
  %y = conv.forward %x, %w layouts [nhwc, khwc, nhwc] : (!x, !w) -> !y epilogue(%sum: f32) {
    %one = arith.constant 1.0 : f32
    %negated = arith.negf %sum : f32
    %power = math.exp %negated : f32
    %divisor = arith.addf %power, %one : f32
    %result = arith.divf %sum, %divisor : f32
    conv.yield %result : f32
  }
  return %y : !y
}

// CHECK-LABEL: @plain
// CHECK: config [[PLAIN:"[^"]*"]]
func.func @plain(%x: !x, %w: !w) -> !y {
  %y = conv.forward %x, %w layouts [nhwc, khwc, nhwc] : (!x, !w) -> !y
  return %y : !y
}

// CHECK-LABEL: @a_root_that_the_sum_does_not_pass_through
// CHECK: config [[PLAIN]]
func.func @a_root_that_the_sum_does_not_pass_through(%x: !x, %w: !w) -> !y {
  %y = conv.forward %x, %w layouts [nhwc, khwc, nhwc] : (!x, !w) -> !y epilogue(%sum: f32) {
    %variance = arith.constant 2.0 : f32
    %scale = math.rsqrt %variance : f32
    %result = arith.mulf %sum, %scale : f32
    conv.yield %result : f32
  }
  return %y : !y
}
