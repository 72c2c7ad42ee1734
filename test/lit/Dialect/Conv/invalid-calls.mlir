// RUN: conv-opt %s --split-input-file --verify-diagnostics

!t = tensor<1x1x1xf32>
func.func @operands_are_of_one_kind(%t: !t, %m: memref<1x1x1xf32>) {
  // expected-error @below {{takes tensors or memrefs, but not both}}
  conv.call ins(%t : !t) outs(%m : memref<1x1x1xf32>) {
  ^bb0(%x: !t):
    %y = conv.forward %x, %x layouts [ncw, kcw, ncw] : (!t, !t) -> !t
    conv.yield %y : !t
  }
  return
}

// -----

!t = tensor<1x1x1xf32>
func.func @the_body_takes_the_inputs(%in: memref<1x1x2xf32>, %out: memref<1x1x1xf32>) {
  // expected-error @below {{has the inputs ('memref<1x1x2xf32>'), but its body takes ('tensor<1x1x1xf32>')}}
  conv.call ins(%in : memref<1x1x2xf32>) outs(%out : memref<1x1x1xf32>) {
  ^bb0(%x: !t):
    %y = conv.forward %x, %x layouts [ncw, kcw, ncw] : (!t, !t) -> !t
    conv.yield %y : !t
  }
  return
}

// -----

!t = tensor<1x1x1xf32>
func.func @the_body_yields_the_destination(%in: memref<1x1x1xf32>, %out: memref<1x1x1xf16>) {
  // expected-error @below {{has the destination 'memref<1x1x1xf16>', but its body yields 'tensor<1x1x1xf32>'}}
  conv.call ins(%in : memref<1x1x1xf32>) outs(%out : memref<1x1x1xf16>) {
  ^bb0(%x: !t):
    %y = conv.forward %x, %x layouts [ncw, kcw, ncw] : (!t, !t) -> !t
    conv.yield %y : !t
  }
  return
}

// -----

!t = tensor<1x1x1xf32>
func.func @the_body_holds_conv_ops(%t: !t) {
  // expected-error @below {{holds 'arith.negf', but may hold conv ops only}}
  %r = conv.call ins(%t : !t) outs(%t : !t) -> !t {
  ^bb0(%x: !t):
    %y = arith.negf %x : !t
    conv.yield %y : !t
  }
  return
}

// -----

!t = tensor<1x1x1xf32>
func.func @the_body_computes_something(%t: !t) {
  // expected-error @below {{must yield the result of a conv op}}
  %r = conv.call ins(%t : !t) outs(%t : !t) -> !t {
  ^bb0(%x: !t):
    conv.yield %x : !t
  }
  return
}

// -----

!t = tensor<1x1x1xf32>
func.func @the_ops_of_the_body_are_verified(%t: !t) {
  %r = conv.call ins(%t : !t) outs(%t : !t) -> !t {
  ^bb0(%x: !t):
    // expected-error @below {{group count is 0}}
    %y = conv.forward %x, %x layouts [ncw, kcw, ncw] groups 0 : (!t, !t) -> !t
    conv.yield %y : !t
  }
  return
}

// -----

!t = tensor<1x1x1xf32>
func.func @there_is_a_body(%t: !t) {
  // expected-error @below {{must have one body}}
  %r = "conv.call"(%t, %t) : (!t, !t) -> !t
  return
}

// -----

!t = tensor<1x1x1xf32>
func.func @a_stored_source_is_read_in_the_generic_syntax(%t: !t) {
  // expected-error @below {{the source of a conv.call must be a function @layer with one result}}
  %r = "conv.call"(%t, %t) <{source = "func.func @other() { return }"}> : (!t, !t) -> !t
  return
}
