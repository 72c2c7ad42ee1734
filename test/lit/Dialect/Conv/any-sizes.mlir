// RUN: conv-opt %s --split-input-file --conv-select-algorithm="target=cpu shapes=any" --verify-diagnostics -o /dev/null

!x = tensor<2x4x8xf32>
!w = tensor<4x4x1xf32>
func.func @a_chain_stays_exact(%x: !x, %w: !w) -> !x {
  // expected-warning @below {{its shapes stay exact, because of takes-any-size: the op is not a function of its own}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, !w) -> !x
  // expected-warning @below {{its shapes stay exact}}
  %z = conv.forward %y, %w layouts [ncw, kcw, ncw] : (!x, !w) -> !x
  return %z : !x
}

// -----

!x = tensor<2x4x8xf32>
!w = tensor<4x4x1xf32>
func.func @only_sizes_may_be_arguments(%x: !x, %w: !w) -> !x {
  // expected-error @below {{conv.any_sizes must be an array<i64> on a conv op: 0 for its batch, and 1 and up for its spatial axes}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] {conv.any_sizes = array<i64: 2>} : (!x, !w) -> !x
  return %y : !x
}

// -----

!x = tensor<2x4x8xf32>
!w = tensor<4x4x1xf32>
func.func @a_multiple_is_of_an_argument(%x: !x, %w: !w) -> !x {
  // expected-error @below {{conv.width_multiple must be a positive i64, beside conv.any_sizes}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] {conv.width_multiple = 4} : (!x, !w) -> !x
  return %y : !x
}

// -----

!x = tensor<2x4x8xf32>
!w = tensor<4x4x1xf32>
func.func @the_typical_width_is_a_multiple(%x: !x, %w: !w) -> !x {
  // expected-error @below {{conv.width_multiple is 3, but the width is 8}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] {conv.any_sizes = array<i64: 1>, conv.width_multiple = 3} : (!x, !w) -> !x
  return %y : !x
}

// -----

!x = tensor<2x4x8xf32>
!w = tensor<4x4x1xf32>
func.func @the_typical_width_keeps_its_limit(%x: !x, %w: !w) -> !x {
  // expected-error @below {{conv.width_limit is 7, but the width is 8}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] {conv.any_sizes = array<i64: 1>, conv.width_limit = 7} : (!x, !w) -> !x
  return %y : !x
}
