// RUN: conv-opt %s --conv-select-algorithm=target=sm_90a | FileCheck %s

!x = tensor<32x64x28x28xbf16>
!w = tensor<64x3x3x64xbf16>

// CHECK-LABEL: @a_tensor_between_ops_gets_its_channels_last
// CHECK: %[[HIDDEN:.*]] = conv.forward {{.*}} layouts [nchw, khwc, nhwc]{{.*}} -> tensor<32x28x28x64xbf16>
// CHECK: conv.forward {{.*}} layouts [nhwc, khwc, nhwc]
// CHECK: conv.forward {{.*}} layouts [nhwc, khwc, nchw]{{.*}} = %[[HIDDEN]] : tensor<32x28x28x64xbf16> as nhwc
func.func @a_tensor_between_ops_gets_its_channels_last(%x: !x, %w: !w) -> !x {
  %a = conv.forward %x, %w layouts [nchw, khwc, nchw] padding same : (!x, !w) -> !x
  %b = conv.forward %a, %w layouts [nchw, khwc, nchw] padding same : (!x, !w) -> !x
  %c = conv.forward %b, %w layouts [nchw, khwc, nchw] padding same : (!x, !w) -> !x
      epilogue(%sum: f32, %skip = %a : !x as nchw) {
    %total = arith.addf %sum, %skip : f32
    conv.yield %total : f32
  }
  return %c : !x
}

// CHECK-LABEL: @one_that_the_host_sees_stays
// CHECK-COUNT-2: layouts [nchw, khwc, nchw]
func.func @one_that_the_host_sees_stays(%x: !x, %w: !w) -> (!x, !x) {
  %a = conv.forward %x, %w layouts [nchw, khwc, nchw] padding same : (!x, !w) -> !x
  %b = conv.forward %a, %w layouts [nchw, khwc, nchw] padding same : (!x, !w) -> !x
  return %a, %b : !x, !x
}

// CHECK-LABEL: @so_does_one_of_an_op_with_a_solver
// CHECK-COUNT-2: layouts [nchw, khwc, nchw]
func.func @so_does_one_of_an_op_with_a_solver(%x: !x, %w: !w) -> !x {
  %a = conv.forward %x, %w layouts [nchw, khwc, nchw] padding same : (!x, !w) -> !x
  %b = conv.forward %a, %w layouts [nchw, khwc, nchw] padding same solver "ImplicitGemm" : (!x, !w) -> !x
  return %b : !x
}
