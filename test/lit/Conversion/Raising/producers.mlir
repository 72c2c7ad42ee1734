// RUN: conv-opt %s --conv-fuse-epilogue | FileCheck %s

!t = tensor<1x2x4xf16>
!w = tensor<2x2x1xf16>
!v = tensor<2xf16>

// CHECK-LABEL: @what_only_the_epilogue_reads_moves_there
// CHECK-NOT: linalg
// CHECK: epilogue(%{{.*}}: f32, %[[VARIANCE:.*]] = %arg2 : tensor<2xf16> as c)
// CHECK-NEXT: math.rsqrt %[[VARIANCE]] fastmath<afn>
func.func @what_only_the_epilogue_reads_moves_there(%x: !t, %w: !w, %variance: !v) -> !t {
  %scale = linalg.rsqrt ins(%variance : !v) outs(%variance : !v) -> !v
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!t, !w) -> !t
      epilogue(%sum: f32, %s = %scale : !v as c) {
    %scaled = arith.mulf %sum, %s : f32
    conv.yield %scaled : f32
  }
  return %y : !t
}

// CHECK-LABEL: @a_value_with_another_user_stays
// CHECK: linalg.rsqrt
func.func @a_value_with_another_user_stays(%x: !t, %w: !w, %variance: !v) -> (!t, !v) {
  %scale = linalg.rsqrt ins(%variance : !v) outs(%variance : !v) -> !v
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!t, !w) -> !t
      epilogue(%sum: f32, %s = %scale : !v as c) {
    %scaled = arith.mulf %sum, %s : f32
    conv.yield %scaled : f32
  }
  return %y, %scale : !t, !v
}

// CHECK-LABEL: @work_on_constants_is_left_for_the_host_to_fold
// CHECK: linalg.rsqrt
func.func @work_on_constants_is_left_for_the_host_to_fold(%x: !t, %w: !w) -> !t {
  %variance = arith.constant dense<[1.0, 4.0]> : !v
  %scale = linalg.rsqrt ins(%variance : !v) outs(%variance : !v) -> !v
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!t, !w) -> !t
      epilogue(%sum: f32, %s = %scale : !v as c) {
    %scaled = arith.mulf %sum, %s : f32
    conv.yield %scaled : f32
  }
  return %y : !t
}
