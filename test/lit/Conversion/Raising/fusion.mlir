// RUN: conv-opt %s --conv-fuse-epilogue | FileCheck %s

!y = tensor<2x4x6xf16>
!w = tensor<4x4x1xf16>

// CHECK-LABEL: @a_tail_computes_in_f32
// CHECK-NEXT: conv.forward {{.*}} epilogue(%[[SUM:.*]]: f32, %[[B:.*]] = %arg2 : tensor<4xf16> as c, %{{.*}} = %arg0 : tensor<2x4x6xf16> as ncw)
// CHECK-NEXT: arith.addf %[[SUM]], %[[B]] : f32
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: conv.yield
func.func @a_tail_computes_in_f32(%x: !y, %w: !w, %bias: tensor<4xf16>) -> !y {
  %empty = tensor.empty() : !y
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!y, !w) -> !y
  %wide = linalg.broadcast ins(%bias : tensor<4xf16>) outs(%empty : !y) dimensions = [0, 2]
  %biased = linalg.add ins(%y, %wide : !y, !y) outs(%empty : !y) -> !y
  %gated = linalg.mul ins(%biased, %x : !y, !y) outs(%empty : !y) -> !y
  return %gated : !y
}

// CHECK-LABEL: @a_value_with_another_user_ends_it
// CHECK: math.exp
// CHECK-NEXT: conv.yield
// CHECK: linalg.negf
func.func @a_value_with_another_user_ends_it(%x: !y, %w: !w) -> (!y, !y) {
  %empty = tensor.empty() : !y
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!y, !w) -> !y
  %raised = linalg.exp ins(%y : !y) outs(%empty : !y) -> !y
  %negated = linalg.negf ins(%raised : !y) outs(%empty : !y) -> !y
  return %raised, %negated : !y, !y
}

// CHECK-LABEL: @so_does_an_op_that_needs_a_library
// CHECK-NOT: epilogue
// CHECK: linalg.powf
func.func @so_does_an_op_that_needs_a_library(%x: !y, %w: !w) -> !y {
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!y, !w) -> !y
  %power = linalg.powf ins(%y, %x : !y, !y) outs(%x : !y) -> !y
  return %power : !y
}

// CHECK-LABEL: @an_op_with_a_solver_is_left_alone
// CHECK-NOT: epilogue
// CHECK: linalg.negf
func.func @an_op_with_a_solver_is_left_alone(%x: !y, %w: !w) -> !y {
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] solver "ImplicitGemm" : (!y, !w) -> !y
  %negated = linalg.negf ins(%y : !y) outs(%x : !y) -> !y
  return %negated : !y
}

// CHECK-LABEL: @a_dead_call_goes_with_its_op
// CHECK-NEXT: return
func.func @a_dead_call_goes_with_its_op(%x: !y, %w: !w) {
  %dead = conv.call ins(%x, %w : !y, !w) outs(%x : !y) -> !y {
  ^bb0(%images: !y, %filters: !w):
    %y = conv.forward %images, %filters layouts [ncw, kcw, ncw] : (!y, !w) -> !y
    conv.yield %y : !y
  }
  return
}

!batch = tensor<?x4x6xf16>

// CHECK-LABEL: @a_tosa_tail_under_a_dynamic_batch
// CHECK-NEXT: conv.forward {{.*}} = %arg0 : tensor<?x4x6xf16> as ncw)
// CHECK: math.tanh
// CHECK: conv.yield
// CHECK-NEXT: }
// CHECK-NEXT: return
func.func @a_tosa_tail_under_a_dynamic_batch(%x: !batch, %w: !w) -> !batch {
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!batch, !w) -> !batch
  %squashed = tosa.tanh %y : (!batch) -> !batch
  %larger = tosa.maximum %y, %squashed : (!batch, !batch) -> !batch
  %added = tosa.add %larger, %x : (!batch, !batch) -> !batch
  return %added : !batch
}

// CHECK-LABEL: @an_operand_of_another_batch_may_be_broadcast
// CHECK-NOT: epilogue
// CHECK: scf.if
func.func @an_operand_of_another_batch_may_be_broadcast(%x: !batch, %w: !w, %other: !batch) -> !batch {
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!batch, !w) -> !batch
  %added = tosa.add %y, %other : (!batch, !batch) -> !batch
  return %added : !batch
}
