// RUN: conv-opt %s | conv-opt | FileCheck %s
// RUN: conv-opt %s --mlir-print-op-generic | conv-opt | FileCheck %s
// RUN: conv-opt %s --emit-bytecode | conv-opt | FileCheck %s
// RUN: conv-opt %s --convert-conv-to-linalg | FileCheck %s --check-prefix=LINALG --implicit-check-not=conv.
// RUN: conv-opt %s --conv-outline | FileCheck %s --check-prefix=CALLS
// RUN: mlir-opt --load-dialect-plugin=%build/lib/libconvopt-mlir.so %s \
// RUN:     --one-shot-bufferize=bufferize-function-boundaries | FileCheck %s --check-prefix=CALLS

!x = tensor<2x4x4x8xf16>
!groups = tensor<2x2xf32>

// CHECK-LABEL: @several_results_and_sums
// CHECK: conv.map(%{{.*}} = %arg0 : tensor<2x4x4x8xf16> as nhwc, %{{.*}} = %arg1 : tensor<f32>)
// CHECK-SAME: -> (tensor<2x4x4x8xf16> as nhwc, sum tensor<8xf32> as c, variance tensor<2x2xf32> as nc) placement alone
// LINALG-LABEL: @several_results_and_sums
// LINALG: tensor.expand_shape {{.*}} into tensor<2x4x4x2x4xf16>
// LINALG: iterator_types = ["reduction", "reduction", "reduction", "parallel", "parallel"]
// LINALG-COUNT-2: iterator_types = ["parallel", "reduction", "reduction", "parallel", "reduction"]
// LINALG: arith.subf
// CALLS-LABEL: @several_results_and_sums
// CALLS-COUNT-3: conv.call
func.func @several_results_and_sums(%x: !x, %k: tensor<f32>) -> (!x, tensor<8xf32>, !groups) {
  %r:3 = conv.map(%v = %x : !x as nhwc, %factor = %k : tensor<f32>)
      -> (!x as nhwc, sum tensor<8xf32> as c, variance !groups as nc) placement alone {
    %scaled = arith.mulf %v, %factor : f32
    conv.yield %scaled, %v, %v : f32, f32, f32
  }
  return %r#0, %r#1, %r#2 : !x, tensor<8xf32>, !groups
}

// CHECK-LABEL: @a_view
// CHECK: conv.view %arg0, %arg0 layout nhwc upsample [2, 1] padding [1, [2, 0]] modes [reflect, constant] fill -1.000000e+00
// LINALG-LABEL: @a_view
// LINALG: tensor.concat dim(3)
// LINALG: tensor.extract
// CALLS-LABEL: @a_view
// CALLS: conv.call
// CALLS: conv.view
func.func @a_view(%x: !x) -> tensor<2x10x6x16xf16> {
  %v = conv.view %x, %x layout nhwc upsample [2, 1] padding [1, [2, 0]] modes [reflect, constant]
      fill -1.0 : (!x, !x) -> tensor<2x10x6x16xf16>
  return %v : tensor<2x10x6x16xf16>
}
