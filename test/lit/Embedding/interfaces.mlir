// DEFINE: %{opt} = mlir-opt --load-dialect-plugin=%build/lib/libconvopt-mlir.so \
// DEFINE:     --load-pass-plugin=%build/lib/libconvopt-mlir.so %s
// RUN: %{opt} --resolve-ranked-shaped-type-result-dims | FileCheck %s --check-prefix=SHAPE
// RUN: %{opt} -p 'builtin.module(conv-outline,eliminate-empty-tensors,one-shot-bufferize{bufferize-function-boundaries})' \
// RUN:     | FileCheck %s --check-prefix=IN-PLACE

!x = tensor<1x2x?xf32>
!w = tensor<2x2x3xf32>

// SHAPE: affine_map<()[s0] -> ((s0 - 3) floordiv 2 + 2)>
// SHAPE-LABEL: func @an_extent_follows_from_the_operands
// SHAPE-NOT: conv.forward
// SHAPE: return
func.func @an_extent_follows_from_the_operands(%x: !x, %w: !w) -> index {
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] strides [2] padding [1] : (!x, !w) -> !x
  %axis = arith.constant 2 : index
  %extent = tensor.dim %y, %axis : !x
  return %extent : index
}

!half = tensor<1x2x4xf32>
!whole = tensor<1x4x4xf32>

// IN-PLACE-LABEL: func @a_result_is_written_where_the_host_wants_it
// IN-PLACE-NOT: memref.alloc
// IN-PLACE: %[[PART:.*]] = memref.subview %arg2
// IN-PLACE: conv.call {{.*}} outs(%[[PART]] :
func.func @a_result_is_written_where_the_host_wants_it(%x: !half, %w: !w, %all: !whole) -> !whole {
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] padding same : (!half, !w) -> !half
  %joined = tensor.insert_slice %y into %all[0, 2, 0] [1, 2, 4] [1, 1, 1] : !half into !whole
  return %joined : !whole
}
