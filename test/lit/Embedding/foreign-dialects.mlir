// A host's module may hold what no pass of ours reads, and that comes out as it went in.
// RUN: conv-opt %s --conv-pipeline=target=cpu | FileCheck %s
// RUN: conv-run %s --target cpu --entry main | FileCheck %s --check-prefix=RESULT

// CHECK: ml_program.global
// CHECK: quant.qcast
// CHECK: sparse_tensor.convert
// CHECK: call @conv_layer
// CHECK: transform.structured.tile_using_for
// RESULT: result 0: 2xf32 =

#sparse = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
!byte = !quant.uniform<i8:f32, 0.5>

module @helpers {
  ml_program.global private mutable @state(dense<0.0> : tensor<4xf32>) : tensor<4xf32>
  func.func @others(%x: tensor<4xf32>) -> (tensor<4x!byte>, tensor<4xf32, #sparse>) {
    %quantized = quant.qcast %x : tensor<4xf32> to tensor<4x!byte>
    %thin = sparse_tensor.convert %x : tensor<4xf32> to tensor<4xf32, #sparse>
    return %quantized, %thin : tensor<4x!byte>, tensor<4xf32, #sparse>
  }
}

module @model {
  func.func @main(%x: tensor<4xf32>, %w: tensor<3xf32>, %init: tensor<2xf32>) -> tensor<2xf32> {
    %y = linalg.conv_1d ins(%x, %w : tensor<4xf32>, tensor<3xf32>) outs(%init : tensor<2xf32>) -> tensor<2xf32>
    return %y : tensor<2xf32>
  }
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %ops = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %tiled, %loop = transform.structured.tile_using_for %ops tile_sizes [4]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
