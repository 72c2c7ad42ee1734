// RUN: conv-opt %s --convert-linalg-to-conv --split-input-file --verify-diagnostics | FileCheck %s

!y = tensor<2x4x3xf32>

// CHECK-LABEL: @the_initial_value_is_added
// CHECK-NEXT: conv.forward %arg0, %arg1 layouts [ncw, kcw, ncw] strides [2] dilations [3]
// CHECK-SAME: epilogue(%{{.*}}: f32, %{{.*}} = %arg2 : tensor<2x4x3xf32> as ncw)
func.func @the_initial_value_is_added(%x: tensor<2x3x8xf32>, %w: tensor<4x3x2xf32>, %init: !y) -> !y {
  %y = linalg.conv_1d_ncw_fcw {strides = dense<2> : tensor<1xi64>, dilations = dense<3> : tensor<1xi64>}
      ins(%x, %w : tensor<2x3x8xf32>, tensor<4x3x2xf32>) outs(%init : !y) -> !y
  return %y : !y
}

// CHECK-LABEL: @pads_transposes_and_a_bias_are_folded
// CHECK-NEXT: conv.forward %arg0, %arg1 layouts [nwc, kcw, wnc] padding {{\[\[}}1, 0]]
// CHECK-SAME: = %arg2 : tensor<4xf32> as c)
// CHECK-NOT: linalg
func.func @pads_transposes_and_a_bias_are_folded(%x: tensor<2x3x5xf32>, %w: tensor<4x5x2xf32>, %bias: tensor<4xf32>)
    -> tensor<3x2x4xf32> {
  %zero = arith.constant 0.0 : f32
  %0 = tensor.empty() : tensor<2x5x3xf32>
  %first = linalg.transpose ins(%x : tensor<2x3x5xf32>) outs(%0 : tensor<2x5x3xf32>) permutation = [0, 2, 1]
  %padded = tensor.pad %first low[0, 0, 1] high[0, 0, 0] {
  ^bb0(%n: index, %c: index, %i: index):
    tensor.yield %zero : f32
  } : tensor<2x5x3xf32> to tensor<2x5x4xf32>
  %1 = tensor.empty() : !y
  %init = linalg.broadcast ins(%bias : tensor<4xf32>) outs(%1 : !y) dimensions = [0, 2]
  %y = linalg.conv_1d_ncw_fcw ins(%padded, %w : tensor<2x5x4xf32>, tensor<4x5x2xf32>) outs(%init : !y) -> !y
  %2 = tensor.empty() : tensor<3x2x4xf32>
  %last = linalg.transpose ins(%y : !y) outs(%2 : tensor<3x2x4xf32>) permutation = [2, 0, 1]
  return %last : tensor<3x2x4xf32>
}

// CHECK-LABEL: @a_depthwise_op_has_a_group_for_each_channel
// CHECK: conv.forward {{.*}} layouts [ncw, kwc, ncw] groups 4 : {{.*}} -> tensor<2x4x3xf32>{{$}}
func.func @a_depthwise_op_has_a_group_for_each_channel(%x: tensor<2x4x4xf32>, %w: tensor<4x2xf32>) -> !y {
  %zeros = arith.constant dense<0.0> : !y
  %y = linalg.depthwise_conv_1d_ncw_cw ins(%x, %w : tensor<2x4x4xf32>, tensor<4x2xf32>) outs(%zeros : !y) -> !y
  return %y : !y
}

// CHECK-LABEL: @a_generic_fill_of_zeros_is_no_initial_value
// CHECK-NEXT: conv.forward {{.*}} -> tensor<2x4x3xf32>{{$}}
func.func @a_generic_fill_of_zeros_is_no_initial_value(%x: tensor<2x3x4xf32>, %w: tensor<4x3x2xf32>) -> !y {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !y
  %zeros = linalg.generic {indexing_maps = [affine_map<(n, c, w) -> ()>, affine_map<(n, c, w) -> (n, c, w)>],
      iterator_types = ["parallel", "parallel", "parallel"]} ins(%zero : f32) outs(%empty : !y) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> !y
  %y = linalg.conv_1d_ncw_fcw ins(%x, %w : tensor<2x3x4xf32>, tensor<4x3x2xf32>) outs(%zeros : !y) -> !y
  return %y : !y
}

// CHECK-LABEL: @images_to_spare_are_cropped
// CHECK: tensor.extract_slice %arg0[0] [5] [1]
func.func @images_to_spare_are_cropped(%x: tensor<9xf32>, %w: tensor<3xf32>, %init: tensor<3xf32>) -> tensor<3xf32> {
  %y = linalg.conv_1d ins(%x, %w : tensor<9xf32>, tensor<3xf32>) outs(%init : tensor<3xf32>) -> tensor<3xf32>
  return %y : tensor<3xf32>
}

!any = tensor<1x1x?xf32>

// CHECK-LABEL: @so_are_dynamic_ones
// CHECK: %[[NEEDED:.*]] = affine.apply
// CHECK: tensor.extract_slice %arg0[0, 0, 0] [1, 1, %[[NEEDED]]]
func.func @so_are_dynamic_ones(%x: !any, %w: tensor<1x1x3xf32>, %init: !any) -> !any {
  %y = linalg.conv_1d_ncw_fcw ins(%x, %w : !any, tensor<1x1x3xf32>) outs(%init : !any) -> !any
  return %y : !any
}

// CHECK-LABEL: @unless_the_result_provably_has_all_outputs
// CHECK-NEXT: conv.forward %arg0, %arg1 layouts [ncw, kcw, ncw] strides [2] padding [1]
// CHECK-NEXT: return
func.func @unless_the_result_provably_has_all_outputs(%x: !any, %w: tensor<1x1x3xf32>) -> !any {
  %zero = arith.constant 0.0 : f32
  %axis = arith.constant 2 : index
  %one = arith.constant 1 : i64
  %two = arith.constant 2 : i64
  %padded = tensor.pad %x low[0, 0, 1] high[0, 0, 1] {
  ^bb0(%n: index, %c: index, %i: index):
    tensor.yield %zero : f32
  } : !any to !any
  %0 = tensor.dim %x, %axis : !any
  %1 = arith.index_cast %0 : index to i64
  %2 = arith.subi %1, %one : i64
  %3 = arith.floordivsi %2, %two : i64
  %4 = arith.addi %3, %one : i64
  %outputs = arith.index_cast %4 : i64 to index
  %empty = tensor.empty(%outputs) : !any
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !any) -> !any
  %y = linalg.conv_1d_ncw_fcw {strides = dense<2> : tensor<1xi64>}
      ins(%padded, %w : !any, tensor<1x1x3xf32>) outs(%zeros : !any) -> !any
  return %y : !any
}

// -----

!y = tensor<2x5x5x4xf32>

// CHECK-LABEL: @a_filter_without_its_unit_axis
// CHECK: conv.forward %arg0, %{{.*}} layouts [nhwc, hckw, nhwc]
func.func @a_filter_without_its_unit_axis(%x: tensor<2x7x5x3xf32>, %w: tensor<3x3x4xf32>, %init: !y) -> !y {
  %y = linalg.generic {
      indexing_maps = [affine_map<(n, h, w, k, r, c) -> (n, h + r, w, c)>, affine_map<(n, h, w, k, r, c) -> (r, c, k)>,
                       affine_map<(n, h, w, k, r, c) -> (n, h, w, k)>],
      iterator_types = ["parallel", "parallel", "parallel", "parallel", "reduction", "reduction"]}
      ins(%x, %w : tensor<2x7x5x3xf32>, tensor<3x3x4xf32>) outs(%init : !y) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> !y
  return %y : !y
}

// CHECK-LABEL: @a_pointwise_filter_without_either
// CHECK: conv.forward %arg0, %{{.*}} layouts [nhwc, ckhw, nhwc] strides [2, 1]
func.func @a_pointwise_filter_without_either(%x: tensor<2x9x5x3xf32>, %w: tensor<3x4xf32>, %init: !y) -> !y {
  %y = linalg.generic {
      indexing_maps = [affine_map<(n, h, w, k, c) -> (n, h * 2, w, c)>, affine_map<(n, h, w, k, c) -> (c, k)>,
                       affine_map<(n, h, w, k, c) -> (n, h, w, k)>],
      iterator_types = ["parallel", "parallel", "parallel", "parallel", "reduction"]}
      ins(%x, %w : tensor<2x9x5x3xf32>, tensor<3x4xf32>) outs(%init : !y) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> !y
  return %y : !y
}

!m = tensor<4x4xf32>

// CHECK-LABEL: @a_matrix_product_is_no_convolution
// CHECK-NEXT: linalg.generic
func.func @a_matrix_product_is_no_convolution(%m: !m) -> !m {
  %y = linalg.generic {
      indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
      iterator_types = ["parallel", "parallel", "reduction"]} ins(%m, %m : !m, !m) outs(%m : !m) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> !m
  return %y : !m
}

// -----

!x = tensor<1x2x4xf32>
!w = tensor<3x2x3xf32>
!spread = tensor<1x2x11xf32>

// CHECK-LABEL: @spread_images_make_a_transposed_op
// CHECK: conv.forward %arg0, %{{.*}} layouts [ncw, ckw, ncw] strides [2] transposed :
func.func @spread_images_make_a_transposed_op(%x: !x, %w: !w, %init: tensor<1x3x9xf32>) -> tensor<1x3x9xf32> {
  %zeros = arith.constant dense<0.0> : !spread
  %spread = tensor.insert_slice %x into %zeros[0, 0, 2] [1, 2, 4] [1, 1, 2] : !x into !spread
  %y = linalg.conv_1d_ncw_fcw ins(%spread, %w : !spread, !w) outs(%init : tensor<1x3x9xf32>) -> tensor<1x3x9xf32>
  return %y : tensor<1x3x9xf32>
}

// CHECK-LABEL: @a_crop_of_them_is_its_padding
// CHECK: conv.forward %arg0, {{.*}} strides [2] padding {{\[\[}}3, 2]] transposed :
func.func @a_crop_of_them_is_its_padding(%x: !x, %w: !w, %init: tensor<1x3x4xf32>) -> tensor<1x3x4xf32> {
  %zeros = arith.constant dense<0.0> : !spread
  %spread = tensor.insert_slice %x into %zeros[0, 0, 2] [1, 2, 4] [1, 1, 2] : !x into !spread
  %cropped = tensor.extract_slice %spread[0, 0, 3] [1, 2, 6] [1, 1, 1] : !spread to tensor<1x2x6xf32>
  %y = linalg.conv_1d_ncw_fcw ins(%cropped, %w : tensor<1x2x6xf32>, !w) outs(%init : tensor<1x3x4xf32>) -> tensor<1x3x4xf32>
  return %y : tensor<1x3x4xf32>
}

// CHECK-LABEL: @images_that_are_only_surrounded_are_padded
// CHECK-NEXT: conv.forward %arg0, %arg1 layouts [ncw, kcw, ncw] padding {{\[\[}}2, 5]] :
func.func @images_that_are_only_surrounded_are_padded(%x: !x, %w: !w, %init: tensor<1x3x9xf32>) -> tensor<1x3x9xf32> {
  %zeros = arith.constant dense<0.0> : !spread
  %padded = tensor.insert_slice %x into %zeros[0, 0, 2] [1, 2, 4] [1, 1, 1] : !x into !spread
  %y = linalg.conv_1d_ncw_fcw ins(%padded, %w : !spread, !w) outs(%init : tensor<1x3x9xf32>) -> tensor<1x3x9xf32>
  return %y : tensor<1x3x9xf32>
}

// CHECK-LABEL: @a_spread_filter_is_dilated
// CHECK-NEXT: conv.forward %arg0, %arg1 layouts [ncw, kcw, ncw] dilations [3] :
func.func @a_spread_filter_is_dilated(%x: !spread, %w: !w, %init: tensor<1x3x5xf32>) -> tensor<1x3x5xf32> {
  %zeros = arith.constant dense<0.0> : tensor<3x2x7xf32>
  %spread = tensor.insert_slice %w into %zeros[0, 0, 0] [3, 2, 3] [1, 1, 3] : !w into tensor<3x2x7xf32>
  %y = linalg.conv_1d_ncw_fcw ins(%x, %spread : !spread, tensor<3x2x7xf32>) outs(%init : tensor<1x3x5xf32>) -> tensor<1x3x5xf32>
  return %y : tensor<1x3x5xf32>
}

// -----

!x = tensor<1x5x5x2xi8>
!w = tensor<2x2x2x3xi8>
!y = tensor<1x4x4x3xi32>

// CHECK-LABEL: @zero_points_of_zero_cost_nothing
// CHECK-NEXT: conv.forward {{.*}} -> tensor<1x4x4x3xi32>{{$}}
func.func @zero_points_of_zero_cost_nothing(%x: !x, %w: !w) -> !y {
  %zero = arith.constant 0 : i32
  %zeros = arith.constant dense<0> : !y
  %y = linalg.conv_2d_nhwc_hwcf_q ins(%x, %w, %zero, %zero : !x, !w, i32, i32) outs(%zeros : !y) -> !y
  return %y : !y
}

// CHECK-LABEL: @the_epilogue_takes_other_zero_points_away
// CHECK: conv.forward %arg0, {{.*}} -> tensor<1x4x4x1xi32>
// CHECK: %[[FILTERS:.*]] = linalg.reduce ins(%arg1
// CHECK: conv.forward %arg0, %arg1 {{.*}} tensor<1x4x4xi32> as nhw, {{.*}} %[[FILTERS]] : tensor<3xi32> as c
// CHECK-COUNT-2: arith.subi
func.func @the_epilogue_takes_other_zero_points_away(%x: !x, %w: !w, %ofX: i32) -> !y {
  %ofW = arith.constant 7 : i32
  %zeros = arith.constant dense<0> : !y
  %y = linalg.conv_2d_nhwc_hwcf_q ins(%x, %w, %ofX, %ofW : !x, !w, i32, i32) outs(%zeros : !y) -> !y
  return %y : !y
}

// CHECK-LABEL: @unsigned_images_lose_128
// CHECK: arith.xori
// CHECK: conv.forward
// CHECK: arith.constant -128 : i32
func.func @unsigned_images_lose_128(%x: tensor<5xi8>, %w: tensor<2xi8>, %init: tensor<4xi32>) -> tensor<4xi32> {
  %y = linalg.generic {
      indexing_maps = [affine_map<(o, r) -> (o + r)>, affine_map<(o, r) -> (r)>, affine_map<(o, r) -> (o)>],
      iterator_types = ["parallel", "reduction"]} ins(%x, %w : tensor<5xi8>, tensor<2xi8>) outs(%init : tensor<4xi32>) {
  ^bb0(%a: i8, %b: i8, %sum: i32):
    %pixel = arith.extui %a : i8 to i32
    %tap = arith.extsi %b : i8 to i32
    %product = arith.muli %pixel, %tap : i32
    %next = arith.addi %sum, %product : i32
    linalg.yield %next : i32
  } -> tensor<4xi32>
  return %y : tensor<4xi32>
}

// -----

!x = memref<2x3x8xf32>
!w = memref<4x3x2xf32>
!y = memref<2x4x7xf32>

// CHECK-LABEL: @an_op_on_buffers_adds_to_its_destination
// CHECK-NEXT: conv.call ins(%arg0, %arg1, %arg2 : {{.*}}) outs(%arg2 :
// CHECK: conv.forward {{.*}} epilogue
func.func @an_op_on_buffers_adds_to_its_destination(%x: !x, %w: !w, %y: !y) {
  linalg.conv_1d_ncw_fcw ins(%x, %w : !x, !w) outs(%y : !y)
  return
}

// CHECK-LABEL: @unless_that_was_just_filled_with_zeros
// CHECK-NEXT: conv.call ins(%arg0, %arg1 : {{.*}}) outs(%arg2 :
func.func @unless_that_was_just_filled_with_zeros(%x: !x, %w: !w, %y: !y) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%y : !y)
  linalg.conv_1d_ncw_fcw ins(%x, %w : !x, !w) outs(%y : !y)
  return
}
