// RUN: conv-opt %s --conv-fuse-norms | FileCheck %s
// RUN: conv-opt %s --conv-fuse-norms=if-standalone | FileCheck %s --check-prefix=HOSTED

// HOSTED-NOT: conv.map

!x = tensor<2x4x8xf32>
!w = tensor<4x4x1xf32>
!c = tensor<4xf32>

// CHECK-LABEL: @sums_of_one_result_share_a_map
// CHECK: %[[Y:.*]] = conv.forward
// CHECK-NEXT: conv.map(%{{.*}} = %[[Y]] : tensor<2x4x8xf32> as ncw, %{{.*}} = %arg0 : tensor<2x4x8xf32> as ncw)
// CHECK-SAME: -> (sum tensor<4xf32> as c, sum tensor<4xf32> as c)
// CHECK-NOT: linalg
func.func @sums_of_one_result_share_a_map(%x: !x, %w: !w) -> (!c, !c) {
  %zeros = arith.constant dense<0.0> : !c
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, !w) -> !x
  %plain = linalg.reduce { arith.addf } ins(%y : !x) outs(%zeros : !c) dimensions = [0, 2]
  %product = linalg.mul ins(%x, %y : !x, !x) outs(%x : !x) -> !x
  %weighed = linalg.reduce { arith.addf } ins(%product : !x) outs(%zeros : !c) dimensions = [0, 2]
  return %plain, %weighed : !c, !c
}

// CHECK-LABEL: @a_broadcast_becomes_an_operand_by_channel
// CHECK-NEXT: conv.map(%{{.*}} = %arg0 : tensor<2x4x8xf32> as ncw, %{{.*}} = %arg2 : tensor<4xf32> as c)
// CHECK-NOT: linalg
func.func @a_broadcast_becomes_an_operand_by_channel(%x: !x, %w: !w, %scale: !c) -> !x {
  %empty = tensor.empty() : !x
  %spread = linalg.broadcast ins(%scale : !c) outs(%empty : !x) dimensions = [0, 2]
  %scaled = linalg.mul ins(%spread, %x : !x, !x) outs(%empty : !x) -> !x
  %y = conv.forward %scaled, %w layouts [ncw, kcw, ncw] : (!x, !w) -> !x
  return %y : !x
}

// CHECK-LABEL: @other_reductions_stay
// CHECK-COUNT-2: linalg.reduce
func.func @other_reductions_stay(%x: !x, %w: !w, %start: !c) -> (!c, !c) {
  %zeros = arith.constant dense<0.0> : !c
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, !w) -> !x
  %most = linalg.reduce { arith.maximumf } ins(%y : !x) outs(%zeros : !c) dimensions = [0, 2]
  %more = linalg.reduce { arith.addf } ins(%y : !x) outs(%start : !c) dimensions = [0, 2]
  return %most, %more : !c, !c
}
