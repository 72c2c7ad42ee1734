// RUN: conv-opt %s --conv-select-algorithm --convert-conv-to-kernel --split-input-file --verify-diagnostics

!t = tensor<?x1x1xf32>
// expected-error @below {{arguments and results must be tensors of static shape}}
func.func @shapes_must_be_static(%x: !t, %w: tensor<1x1x1xf32>) {
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!t, tensor<1x1x1xf32>) -> !t
  return
}

// -----

!t = tensor<1x1x1xf32>
func.func @other_ops_are_not_lowered(%x: !t) {
  // expected-error @below {{'arith.negf' cannot be lowered}}
  %w = arith.negf %x : !t
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!t, !t) -> !t
  return
}

// -----

!t = tensor<1x1x1xf32>
// expected-error @below {{argument 0 holds a result, so}}
func.func @an_input_cannot_hold_the_result(%x: !t {conv.holds_result = 0}) -> !t {
  %y = conv.forward %x, %x layouts [ncw, kcw, ncw] : (!t, !t) -> !t
  return %y : !t
}

// -----

!t = tensor<1x1x1xf32>
// expected-error @below {{each result must come from a conv op of its own}}
func.func @a_result_is_returned_once(%x: !t) -> (!t, !t) {
  %y = conv.forward %x, %x layouts [ncw, kcw, ncw] : (!t, !t) -> !t
  return %y, %y : !t, !t
}
