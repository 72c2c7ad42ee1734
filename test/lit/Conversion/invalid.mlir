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

// -----

!t = tensor<1x1x1xf32>
// expected-error @below {{argument 1 cannot hold result 1}}
func.func @a_held_result_exists(%x: !t, %old: !t {conv.holds_result = 1}) -> !t {
  %y = conv.forward %x, %x layouts [ncw, kcw, ncw] : (!t, !t) -> !t
  return %y : !t
}

// -----

!t = tensor<1x1x1xf32>
// expected-error @below {{a function with conv ops must have one block}}
func.func @there_is_one_block(%x: !t) {
  %y = conv.forward %x, %x layouts [ncw, kcw, ncw] : (!t, !t) -> !t
  return
^other:
  return
}

// -----

!t = tensor<1x1x1xf32>
!view = tensor<1x1x1xf32, #conv.storage<strides [4, 4, 4] align 4>>
func.func @a_tensor_between_ops_is_packed(%x: !t) {
  // expected-error @below {{only a function's arguments and results may have a #conv.storage}}
  %y = conv.forward %x, %x layouts [ncw, kcw, ncw] : (!t, !t) -> !view
  return
}

// -----

!t = tensor<1x1x1xf32>
func.func @an_operand_is_not_cast(%x: !t) {
  %same = tensor.cast %x : !t to !t
  // expected-error @below {{a conv op cannot take a tensor.cast}}
  %y = conv.forward %same, %x layouts [ncw, kcw, ncw] : (!t, !t) -> !t
  return
}

// -----

!t = tensor<1x1x1xf32>
func.func @a_result_has_a_static_shape(%x: !t) {
  // expected-error @below {{choosing a solver takes static shapes, but a tensor is ?x1x1}}
  %y = conv.forward %x, %x layouts [ncw, kcw, ncw] solver "ImplicitGemm" : (!t, !t) -> tensor<?x1x1xf32>
  return
}

// -----

!t = tensor<1x1x1xf32>
module {
  module @inner {
    func.func @launches_are_for_the_top_module(%x: !t) {
      // expected-error @below {{a conv op must be in a func.func of the top-level module}}
      %y = conv.forward %x, %x layouts [ncw, kcw, ncw] : (!t, !t) -> !t
      return
    }
  }
}
