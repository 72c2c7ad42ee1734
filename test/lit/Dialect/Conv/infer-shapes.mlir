// RUN: conv-opt %s --conv-infer-shapes | FileCheck %s

!any = tensor<?x?x?xf32>

// CHECK-LABEL: @shapes_flow_through_a_chain
// CHECK: %[[A:.*]] = conv.forward {{.*}} -> tensor<?x4x8xf32>
// CHECK: %[[B:.*]] = conv.backward_bias %[[A]] {{.*}} -> tensor<8xf32>
// CHECK: %[[C:.*]] = tensor.cast %[[B]] : tensor<8xf32> to tensor<?xf32>
// CHECK: return %[[C]]
func.func @shapes_flow_through_a_chain(%x: tensor<?x3x7xf32>, %w: tensor<8x3x3xf32>) -> tensor<?xf32> {
  %y = conv.forward %x, %w layouts [ncw, kcw, nwc] strides [2] padding same
      : (tensor<?x3x7xf32>, tensor<8x3x3xf32>) -> !any
  %b = conv.backward_bias %y layouts [nwc, c] : (!any) -> tensor<?xf32>
  return %b : tensor<?xf32>
}
