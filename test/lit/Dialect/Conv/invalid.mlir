// RUN: conv-opt %s --split-input-file --verify-diagnostics

!x = tensor<1x4x8xf32>
!w = tensor<6x3x3xf32>
func.func @channels_must_agree(%x: !x, %w: !w) {
  // expected-error @below {{input has 4 channels, but filter expects 3}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @groups_multiply_the_channels(%x: !x, %w: !w) {
  // expected-error @below {{filter expects 8 (2 groups of 4)}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] groups 2 : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x1x3xf32>
func.func @groups_must_divide_the_filters(%x: !x, %w: !w) {
  // expected-error @below {{4 groups do not divide the filter's 6 output}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] groups 4 : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @there_is_at_least_one_group(%x: !x, %w: !w) {
  // expected-error @below {{group count is 0, but must be at least 1}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] groups 0 : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @the_result_has_the_implied_shape(%x: !x, %w: !w) {
  // expected-error @below {{output is 1x6x7, but the convolution gives 1x6x6}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, !w) -> tensor<1x6x7xf32>
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @the_filter_must_fit(%x: !x, %w: !w) {
  // expected-error @below {{the filter spans 9, but the padded input only 8}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] dilations [4] : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @a_stride_is_positive(%x: !x, %w: !w) {
  // expected-error @below {{stride along w is 0, but must be at least 1}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] strides [0] : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @each_axis_has_one_stride(%x: !x, %w: !w) {
  // expected-error @below {{strides has 2 entries, but there are 1 spatial axes}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] strides [1, 1] : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @a_pad_is_not_negative(%x: !x, %w: !w) {
  // expected-error @below {{padding along w is -1}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] padding [-1] : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @a_pad_has_a_limit(%x: !x, %w: !w) {
  // expected-error @below {{past the limit of 2097152}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] padding [9223372036854775807] : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @a_pad_is_a_number_or_a_pair(%x: !x, %w: !w) {
  // expected-error @below {{a number or a [low, high] pair}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] padding [[1, 2, 3]] : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @a_mode_of_padding_is_known(%x: !x, %w: !w) {
  // expected-error @below {{padding is 'full'}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] padding full : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @a_transposed_op_has_no_same_padding(%x: !x, %w: !w) {
  // expected-error @below {{takes explicit or 'valid' padding}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] padding same transposed : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<4x6x3xf32>
func.func @output_padding_is_below_the_stride(%x: !x, %w: !w) {
  // expected-error @below {{must be below the stride (1)}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] transposed output_padding [1] : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<4x6x3xf32>
func.func @padding_must_leave_an_output(%x: !x, %w: !w) {
  // expected-error @below {{crops away all 10 outputs}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] transposed padding [5] : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x4x0xf32>
!w = tensor<6x4x3xf32>
func.func @an_image_has_pixels(%x: !x, %w: !w) {
  // expected-error @below {{input extent w is 0}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf16>
func.func @operands_have_one_type(%x: !x, %w: !w) {
  // expected-error @below {{operands have types f32 and f16}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @the_result_is_wide_enough(%x: !x, %w: !w) {
  // expected-error @below {{f32 operands give f32, not f16}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, !w) -> tensor<1x6x6xf16>
  return
}

// -----

!x = tensor<1x4x8xi32>
!w = tensor<6x4x3xi32>
func.func @i32_is_no_operand(%x: !x, %w: !w) {
  // expected-error @below {{not i32}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @each_tensor_has_a_layout(%x: !x, %w: !w) {
  // expected-error @below {{has 2 layouts, but needs 3}}
  %y = conv.forward %x, %w layouts [ncw, kcw] : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @there_is_a_spatial_axis(%x: !x, %w: !w) {
  // expected-error @below {{1 to 3 spatial dimensions}}
  %y = conv.forward %x, %w layouts [nc, kcw, ncw] : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @a_filter_has_its_own_letters(%x: !x, %w: !w) {
  // expected-error @below {{layout 'ncw' must be an order of the letters kcw}}
  %y = conv.forward %x, %w layouts [ncw, ncw, ncw] : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x4x8x8xf32>
!w = tensor<6x4x3xf32>
func.func @a_layout_has_its_tensors_rank(%x: !x, %w: !w) {
  // expected-error @below {{layout 'ncw' has 3 dimensions, but its tensor has 4}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x1x8x4xf32>
!w = tensor<6x4x3xf32>
func.func @int8x4_takes_i8(%x: !x, %w: !w) {
  // expected-error @below {{needs an i8 tensor}}
  %y = conv.forward %x, %w layouts [ncw4c, kcw, ncw] : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x4x8xf32, "sparse">
!w = tensor<6x4x3xf32>
func.func @an_encoding_is_a_storage(%x: !x, %w: !w) {
  // expected-error @below {{encoding must be a #conv.storage}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x4x8xf32, #conv.storage<strides [1] align 4>>
!w = tensor<6x4x3xf32>
func.func @each_dimension_has_a_stride(%x: !x, %w: !w) {
  // expected-error @below {{rank 3 has 1 strides}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x4x8xf32, #conv.storage<strides [32, 8, 1] align 2>>
!w = tensor<6x4x3xf32>
func.func @alignment_is_whole_elements(%x: !x, %w: !w) {
  // expected-error @below {{alignment is 2}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @a_result_must_not_overlap_itself(%x: !x, %w: !w) {
  // expected-error @below {{make its elements overlap}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, !w) -> tensor<1x6x6xf32, #conv.storage<strides [36, 5, 1] align 4>>
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @an_extra_has_the_results_extents(%x: !x, %w: !w, %bias: tensor<5xf32>) {
  // expected-error @below {{extent 5 along c, but the result has 6}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, !w) -> tensor<1x6x6xf32>
      epilogue(%s: f32, %b = %bias : tensor<5xf32> as c) {
    conv.yield %s : f32
  }
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @an_extra_has_the_results_letters(%x: !x, %w: !w, %bias: tensor<5xf32>) {
  // expected-error @below {{must name different dimensions}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, !w) -> tensor<1x6x6xf32>
      epilogue(%s: f32, %b = %bias : tensor<5xf32> as k) {
    conv.yield %s : f32
  }
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @an_extra_names_each_dimension(%x: !x, %w: !w, %bias: tensor<5xf32>) {
  // expected-error @below {{has 1 dimensions, but 'as ' names 0}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, !w) -> tensor<1x6x6xf32>
      epilogue(%s: f32, %b = %bias : tensor<5xf32>) {
    conv.yield %s : f32
  }
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @an_epilogue_needs_no_library(%x: !x, %w: !w) {
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, !w) -> tensor<1x6x6xf32>
      epilogue(%s: f32) {
    // expected-error @below {{'math.sin' op cannot be part of an epilogue}}
    %t = math.sin %s : f32
    conv.yield %s : f32
  }
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @an_epilogue_does_not_compute_in_halves(%x: !x, %w: !w) {
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, !w) -> tensor<1x6x6xf32>
      epilogue(%s: f32) {
    // expected-error @below {{works in f32 and integers}}
    %half = arith.truncf %s : f32 to f16
    %t = arith.negf %half : f16
    conv.yield %s : f32
  }
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @an_epilogue_has_no_f64(%x: !x, %w: !w) {
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, !w) -> tensor<1x6x6xf32>
      epilogue(%s: f32) {
    // expected-error @below {{works in f32 and integers}}
    %t = arith.constant 1.0 : f64
    conv.yield %s : f32
  }
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @an_epilogue_takes_the_sum(%x: !x, %w: !w) {
  // expected-error @below {{epilogue must take ('f32')}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, !w) -> tensor<1x6x6xf32>
      epilogue(%i: i32) {
    %s = arith.sitofp %i : i32 to f32
    conv.yield %s : f32
  }
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @an_epilogue_yields_the_results_type(%x: !x, %w: !w) {
  // expected-error @below {{yields 'i32'}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, !w) -> tensor<1x6x6xf32>
      epilogue(%s: f32) {
    %i = arith.fptosi %s : f32 to i32
    conv.yield %i : i32
  }
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @an_epilogue_ends_in_a_yield(%x: !x, %w: !w) {
  // expected-error @below {{terminator}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, !w) -> tensor<1x6x6xf32>
      epilogue(%s: f32) {
  }
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @each_axis_has_one_pad(%x: !x, %w: !w) {
  // expected-error @below {{padding has 2 entries, but there are 1 spatial axes}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] padding [1, 1] : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @lowp_quant_is_finite(%x: !x, %w: !w) {
  // expected-error @below {{lowp_quant is inf, but must be finite}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] lowp_quant 0x7F800000 : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x4x8xi8>
!w = tensor<6x4x3xi8>
func.func @an_i8_result_is_requantised(%x: !x, %w: !w) {
  // expected-error @below {{gives i8, which takes an epilogue that requantises}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, !w) -> tensor<1x6x6xi8>
  return
}

// -----

!x = tensor<1x4x8xi8>
!w = tensor<4x4x3xi8>
func.func @a_result_is_not_int8x4(%x: !x, %w: !w) {
  // expected-error @below {{a result cannot be int8x4}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw4c] : (!x, !w) -> tensor<1x1x6x4xi8>
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @an_op_takes_known_attributes(%x: !x, %w: !w) {
  // expected-error @below {{has the attribute conv.fast, but the conv dialect knows only}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] {conv.fast} : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!x = tensor<1x4x8xf32>
!w = tensor<6x4x3xf32>
func.func @limits_name_a_policy(%x: !x, %w: !w) {
  // expected-error @below {{policy is 'best'}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] {conv.limits = #conv.limits<policy = "best", workspace = 0>} : (!x, !w) -> tensor<1x6x6xf32>
  return
}

// -----

!t = tensor<1x1x1xf32>
func.func @an_extra_has_a_layout(%t: !t) {
  // expected-error @below {{has 1 epilogue operands, but 0 layouts for them}}
  %y = "conv.forward"(%t, %t, %t) <{layouts = ["ncw", "kcw", "ncw"]}> ({}) : (!t, !t, !t) -> !t
  return
}

// -----

!t = tensor<1x1x1xf32>
func.func @an_extra_needs_an_epilogue(%t: !t) {
  // expected-error @below {{has extra operands, but no epilogue}}
  %y = "conv.forward"(%t, %t, %t) <{layouts = ["ncw", "kcw", "ncw"], extra_layouts = ["ncw"]}> ({})
      : (!t, !t, !t) -> !t
  return
}

// -----

func.func @a_bias_gradient_has_the_channels(%dy: tensor<1x3x8xf32>) {
  // expected-error @below {{bias gradient is 4, but the output has 3 channels}}
  %db = conv.backward_bias %dy layouts [ncw, c] : (tensor<1x3x8xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @an_output_gradient_has_pixels(%dy: tensor<1x3x0xf32>) {
  // expected-error @below {{output gradient cannot have the extents 1x3x0}}
  %db = conv.backward_bias %dy layouts [ncw, c] : (tensor<1x3x0xf32>) -> tensor<3xf32>
  return
}

// -----

// expected-error @below {{the conv dialect knows only conv.holds_result = <number>}}
func.func @an_argument_takes_known_attributes(%x: tensor<1xf32> {conv.holds_result = "first"}) {
  return
}

// -----

// expected-error @below {{unknown target 'z80'}}
module @a_target_is_known attributes {
    conv.target = #conv.target<"z80", compute_units = 1, max_alloc = 1024, math = "strict">} {}
