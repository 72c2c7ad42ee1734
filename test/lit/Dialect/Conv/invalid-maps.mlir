// RUN: conv-opt %s --split-input-file --verify-diagnostics

func.func @shapes_are_static(%x: tensor<?xf32>) {
  // expected-error @below {{takes static extents above zero}}
  %r = conv.map(%v = %x : tensor<?xf32> as c) -> (tensor<?xf32> as c) {
    conv.yield %v : f32
  }
  return
}

// -----

func.func @each_dimension_has_a_letter(%x: tensor<2x6xf32>) {
  // expected-error @below {{has a tensor of 2 dimensions, but 'c' names 1}}
  %r = conv.map(%v = %x : tensor<2x6xf32> as c) -> (tensor<2x6xf32> as nc) {
    conv.yield %v : f32
  }
  return
}

// -----

func.func @letters_are_those_of_the_first_operand(%x: tensor<2x6xf32>) {
  // expected-error @below {{'h' must name different dimensions among nc}}
  %r = conv.map(%v = %x : tensor<2x6xf32> as nc) -> (sum tensor<2xf32> as h) {
    conv.yield %v : f32
  }
  return
}

// -----

func.func @groups_divide_the_channels(%x: tensor<2x6xf32>) {
  // expected-error @below {{has a tensor with extent 4 along c, but the first operand has 6}}
  %r = conv.map(%v = %x : tensor<2x6xf32> as nc) -> (sum tensor<4xf32> as c) {
    conv.yield %v : f32
  }
  return
}

// -----

func.func @there_is_one_count_of_groups(%x: tensor<2x6xf32>, %s: tensor<2xf32>) {
  // expected-error @below {{has tensors with 2 and with 3 groups of channels}}
  %r = conv.map(%v = %x : tensor<2x6xf32> as nc, %g = %s : tensor<2xf32> as c)
      -> (sum tensor<3xf32> as c) {
    conv.yield %v : f32
  }
  return
}

// -----

func.func @a_plain_result_has_every_dimension(%x: tensor<2x6xf32>) {
  // expected-error @below {{has a tensor with extent 1 along n}}
  %r = conv.map(%v = %x : tensor<2x6xf32> as nc) -> (tensor<6xf32> as c) {
    conv.yield %v : f32
  }
  return
}

// -----

func.func @sums_are_floats(%x: tensor<2x6xf32>) {
  // expected-error @below {{takes a sum in floats, but result 0 has integers}}
  %r = conv.map(%v = %x : tensor<2x6xf32> as nc) -> (sum tensor<i32>) {
    conv.yield %v : f32
  }
  return
}

// -----

func.func @a_result_must_not_overlap_itself(%x: tensor<2x6xf32>) {
  // expected-error @below {{has a result that may overlap itself}}
  %r = conv.map(%v = %x : tensor<2x6xf32> as nc)
      -> (sum tensor<6xf32, #conv.storage<strides [0] align 4>> as c) {
    conv.yield %v : f32
  }
  return
}

// -----

func.func @placements_have_names(%x: tensor<2x6xf32>) {
  // expected-error @below {{placement is 'late', but must be one of alone, tail, prologue}}
  %r = conv.map(%v = %x : tensor<2x6xf32> as nc) -> (tensor<2x6xf32> as nc) placement late {
    conv.yield %v : f32
  }
  return
}

// -----

func.func @each_result_takes_a_value(%x: tensor<2x6xf32>) {
  // expected-error @below {{region must yield ('f32'): each result, widened}}
  %r = conv.map(%v = %x : tensor<2x6xf32> as nc) -> (tensor<2x6xf32> as nc) {
    conv.yield %v, %v : f32, f32
  }
  return
}

// -----

func.func @the_ops_are_those_of_an_epilogue(%x: tensor<2x6xf32>) {
  %r = conv.map(%v = %x : tensor<2x6xf32> as nc) -> (tensor<2x6xf32> as nc) {
    // expected-error @below {{cannot be part of a map}}
    %s = math.sin %v : f32
    conv.yield %s : f32
  }
  return
}

// -----

func.func @a_reflection_stays_inside(%x: tensor<1x2x3xf32>) {
  // expected-error @below {{cannot take a reflect pad of 3 from 3 pixels along w}}
  %v = conv.view %x layout ncw padding [3] modes [reflect] : (tensor<1x2x3xf32>) -> tensor<1x2x9xf32>
  return
}

// -----

func.func @modes_have_names(%x: tensor<1x2x3xf32>) {
  // expected-error @below {{mode 'mirror' is not one of constant, reflect, replicate, circular}}
  %v = conv.view %x layout ncw modes [mirror] : (tensor<1x2x3xf32>) -> tensor<1x2x3xf32>
  return
}

// -----

func.func @each_axis_has_an_entry(%x: tensor<1x2x3xf32>) {
  // expected-error @below {{upsample has 2 entries, but there are 1 spatial axes}}
  %v = conv.view %x layout ncw upsample [2, 2] : (tensor<1x2x3xf32>) -> tensor<1x2x6xf32>
  return
}

// -----

func.func @a_view_does_not_crop(%x: tensor<1x2x3xf32>) {
  // expected-error @below {{must upsample by at least 1 and pad by at least 0 along w}}
  %v = conv.view %x layout ncw padding [-1] : (tensor<1x2x3xf32>) -> tensor<1x2x1xf32>
  return
}

// -----

func.func @pixels_add_up(%x: tensor<1x2x3xf32>) {
  // expected-error @below {{makes 6 of a source's 3 along w, but its result has 5}}
  %v = conv.view %x layout ncw upsample [2] : (tensor<1x2x3xf32>) -> tensor<1x2x5xf32>
  return
}

// -----

func.func @channels_add_up(%x: tensor<1x2x3xf32>) {
  // expected-error @below {{has sources with 2 channels in all, but its result has 4}}
  %v = conv.view %x layout ncw : (tensor<1x2x3xf32>) -> tensor<1x4x3xf32>
  return
}

// -----

func.func @a_view_does_not_cast(%x: tensor<1x2x3xf32>) {
  // expected-error @below {{needs sources of its result's element type}}
  %v = conv.view %x layout ncw : (tensor<1x2x3xf32>) -> tensor<1x2x3xf16>
  return
}

// -----

func.func @the_fill_fits_the_type(%x: tensor<1x2x3xi8>) {
  // expected-error @below {{has a fill that is not an i8}}
  %v = conv.view %x layout ncw fill 300.0 : (tensor<1x2x3xi8>) -> tensor<1x2x3xi8>
  return
}

// -----

func.func @only_a_map_yields_several(%dy: tensor<1x2x3xf32>) {
  %db = conv.backward_bias %dy layouts [ncw, c] : (tensor<1x2x3xf32>) -> tensor<2xf32> epilogue(%sum: f32) {
    // expected-error @below {{gives 2 values, but outside a map it gives one}}
    conv.yield %sum, %sum : f32, f32
  }
  return
}
