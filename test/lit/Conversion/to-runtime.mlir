// RUN: conv-opt %s --convert-conv-to-runtime --split-input-file --verify-diagnostics | FileCheck %s --implicit-check-not=conv.

!t = tensor<1x2x2xf32>
!w = tensor<2x2x1xf32>

// CHECK-LABEL: @equal_ops_share_a_function
// CHECK-NEXT: call @conv_layer(
// CHECK-NEXT: call @conv_layer(
// CHECK: func.func private @conv_layer({{.*}}no_inline
// CHECK: call @conv_run
// CHECK: func.func private @conv_run(%{{.*}}: memref<1x2x2xf32, strided<[?, ?, ?], offset: ?>>{{.*}}no_inline
// CHECK: call @convCallExecutableStrided
// CHECK: cf.assert
func.func @equal_ops_share_a_function(%x: !t, %w: !w) -> !t {
  %a = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!t, !w) -> !t
  %b = conv.forward %a, %w layouts [ncw, kcw, ncw] : (!t, !w) -> !t
  return %b : !t
}

// -----

!t = tensor<?x2x2xf32>

// CHECK-LABEL: module @inner
// CHECK: func.func @a_nested_module_gets_its_own_functions
// CHECK: call @convCallSource
module {
  module @inner {
    func.func @a_nested_module_gets_its_own_functions(%x: !t, %w: tensor<2x2x1xf32>) -> !t {
      %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!t, tensor<2x2x1xf32>) -> !t
      return %y : !t
    }
  }
}

// -----

!t = tensor<1x1x1xf32>
!far = memref<1x1x1xf32, 3>
func.func @buffers_are_the_hosts(%in: !far, %out: !far) {
  // expected-error @below {{a runtime call takes tensors without an encoding, or strided buffers of the host}}
  conv.call ins(%in : !far) outs(%out : !far) {
  ^bb0(%x: !t):
    %y = conv.forward %x, %x layouts [ncw, kcw, ncw] : (!t, !t) -> !t
    conv.yield %y : !t
  }
  return
}
