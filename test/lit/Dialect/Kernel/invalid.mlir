// RUN: conv-opt %s --split-input-file --verify-diagnostics

func.func @a_view_fits_its_buffer(%x: memref<16xf32>) {
  // expected-error @below {{spans the bytes 0 to 6399, but its buffer 0 to 63}}
  %v = kernel.view %x[0] affine_map<(i) -> (i)> extents [1600] strides [1] align 4
      : memref<16xf32> -> !kernel.view<f32>
  return
}

// -----

func.func @an_offset_counts(%x: memref<16xf32>) {
  // expected-error @below {{spans the bytes 4 to 67, but its buffer 0 to 63}}
  %v = kernel.view %x[4] affine_map<(i) -> (i)> extents [16] strides [1] align 4
      : memref<16xf32> -> !kernel.view<f32>
  return
}

// -----

func.func @a_negative_stride_counts(%x: memref<16xf32>) {
  // expected-error @below {{spans the bytes -60 to 3, but its buffer 0 to 63}}
  %v = kernel.view %x[0] affine_map<(i) -> (i)> extents [16] strides [-1] align 4
      : memref<16xf32> -> !kernel.view<f32>
  return
}

// -----

func.func @each_index_has_an_extent(%x: memref<16xf32>) {
  // expected-error @below {{has 1 indices, but 2 extents and 1 strides}}
  %v = kernel.view %x[0] affine_map<(i) -> (i)> extents [4, 4] strides [1] align 4
      : memref<16xf32> -> !kernel.view<f32>
  return
}

// -----

func.func @an_extent_is_not_negative(%x: memref<16xf32>) {
  // expected-error @below {{has a negative extent}}
  %v = kernel.view %x[0] affine_map<(i) -> (i)> extents [-1] strides [1] align 4
      : memref<16xf32> -> !kernel.view<f32>
  return
}

// -----

func.func @a_view_has_its_buffers_type(%x: memref<16xf32>) {
  // expected-error @below {{is of f16, but its buffer holds f32}}
  %v = kernel.view %x[0] affine_map<(i) -> (i)> extents [16] strides [1] align 4
      : memref<16xf32> -> !kernel.view<f16>
  return
}

// -----

func.func @elements_are_of_a_known_type(%x: memref<16xf64>) {
  // expected-error @below {{elements must be}}
  %v = kernel.view %x[0] affine_map<(i) -> (i)> extents [16] strides [1] align 4
      : memref<16xf64> -> !kernel.view<f64>
  return
}

// -----

func.func @a_buffer_is_static(%x: memref<?xf32>) {
  // expected-error @below {{a buffer must have static extents and strides, and no offset}}
  %v = kernel.view %x[0] affine_map<(i) -> (i)> extents [16] strides [1] align 4
      : memref<?xf32> -> !kernel.view<f32>
  return
}

// -----

func.func @alignment_is_at_most_the_buffers(%x: memref<16xf32> {kernel.align = 8}) {
  // expected-error @below {{claims an alignment of 16, which must be whole elements and divide 8}}
  %v = kernel.view %x[0] affine_map<(i) -> (i)> extents [16] strides [1] align 16
      : memref<16xf32> -> !kernel.view<f32>
  return
}

// -----

func.func @alignment_is_at_most_the_offsets(%x: memref<16xf32>) {
  // expected-error @below {{claims an alignment of 8, which must be whole elements and divide 4}}
  %v = kernel.view %x[4] affine_map<(i) -> (i)> extents [8] strides [1] align 8
      : memref<16xf32> -> !kernel.view<f32>
  return
}

// -----

func.func @a_sum_has_one_input(%x: memref<64xi8>) {
  %a = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  // expected-error @below {{takes 1 inputs, not 2}}
  kernel.reduce %a, %a into %a over [#kernel.axis<"i" "batch" 4>]
      : !kernel.view<f32>, !kernel.view<f32>, !kernel.view<f32>
  return
}

// -----

func.func @operands_are_views(%x: memref<64xi8>, %v: !kernel.view<f32>) {
  %a = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  // expected-error @below {{operands must come from kernel.view}}
  kernel.reduce %v into %a over [#kernel.axis<"i" "batch" 4>]
      : !kernel.view<f32>, !kernel.view<f32>
  return
}

// -----

func.func @a_role_is_known(%x: memref<64xi8>) {
  %a = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  %b = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  // expected-error @below {{'lane' is not one of batch, phase}}
  kernel.reduce %a into %b over [#kernel.axis<"i" "lane" 4>]
      : !kernel.view<f32>, !kernel.view<f32>
  return
}

// -----

func.func @an_axis_has_points(%x: memref<64xi8>) {
  %a = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  %b = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  // expected-error @below {{axis 'i' needs a positive extent and divisor}}
  kernel.reduce %a into %b over [#kernel.axis<"i" "batch" 0>]
      : !kernel.view<f32>, !kernel.view<f32>
  return
}

// -----

func.func @a_map_takes_every_axis(%x: memref<64xi8>) {
  %a = kernel.view %x[0] affine_map<(i, j) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  %b = kernel.view %x[0] affine_map<(i, j) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  // expected-error @below {{has 1 axes, but a map takes 2}}
  kernel.reduce %a into %b over [#kernel.axis<"i" "batch" 4>]
      : !kernel.view<f32>, !kernel.view<f32>
  return
}

// -----

func.func @an_index_is_linear(%x: memref<64xi8>) {
  %a = kernel.view %x[0] affine_map<(i) -> (i mod 2)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  %b = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  // expected-error @below {{an index must be a linear function of the axes}}
  kernel.reduce %a into %b over [#kernel.axis<"i" "batch" 4>]
      : !kernel.view<f32>, !kernel.view<f32>
  return
}

// -----

func.func @a_limit_is_derived(%x: memref<64xi8>) {
  %a = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  %b = kernel.view %x[0] affine_map<(i) -> (0)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  // expected-error @below {{the limit of axis 'i' must be a derived axis}}
  kernel.reduce %a into %b over [#kernel.axis<"i" "reduction" 4 below 0>]
      : !kernel.view<f32>, !kernel.view<f32>
  return
}

// -----

func.func @only_phases_are_derived_from(%x: memref<64xi8>) {
  %a = kernel.view %x[0] affine_map<(i, j) -> (j)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  %b = kernel.view %x[0] affine_map<(i, j) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  // expected-error @below {{axis 'j' may be derived from phase axes only}}
  kernel.reduce %a into %b over [#kernel.axis<"i" "batch" 4>, #kernel.axis<"j" "derived" 1 = affine_map<(i, j) -> (i)>>]
      : !kernel.view<f32>, !kernel.view<f32>
  return
}

// -----

func.func @a_repeat_axis_needs_a_loop(%x: memref<64xi8>) {
  %a = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  %b = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  // expected-error @below {{repeats 4 times, but is run 1 times}}
  kernel.reduce %a into %b over [#kernel.axis<"i" "repeat" 4>]
      : !kernel.view<f32>, !kernel.view<f32>
  return
}

// -----

func.func @the_output_has_no_reduction(%x: memref<64xi8>) {
  %a = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  %b = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  // expected-error @below {{axis 'i' has a role that keeps it out of the output}}
  kernel.reduce %a into %b over [#kernel.axis<"i" "reduction" 4>]
      : !kernel.view<f32>, !kernel.view<f32>
  return
}

// -----

func.func @an_input_has_no_split(%x: memref<64xi8>) {
  %a = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  %b = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  // expected-error @below {{axis 'i' has a role that keeps it out of the inputs}}
  kernel.reduce %a into %b over [#kernel.axis<"i" "split" 4>]
      : !kernel.view<f32>, !kernel.view<f32>
  return
}

// -----

func.func @each_point_has_its_own_output(%x: memref<64xi8>) {
  %a = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  %b = kernel.view %x[0] affine_map<(i) -> (0)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  // expected-error @below {{the points of axis 'i' would all store to one place}}
  kernel.reduce %a into %b over [#kernel.axis<"i" "batch" 4>]
      : !kernel.view<f32>, !kernel.view<f32>
  return
}

// -----

func.func @integer_sums_need_an_epilogue_to_be_floats(%x: memref<64xi8>) {
  %a = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<i8>
  %b = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  // expected-error @below {{needs an epilogue to store i32 sums as f32}}
  kernel.reduce %a into %b over [#kernel.axis<"i" "batch" 4>]
      : !kernel.view<i8>, !kernel.view<f32>
  return
}

// -----

func.func @an_extra_needs_an_epilogue(%x: memref<64xi8>) {
  %a = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  // expected-error @below {{has extra operands, but no epilogue}}
  kernel.reduce %a into %a with %a over [#kernel.axis<"i" "batch" 4>]
      : !kernel.view<f32>, !kernel.view<f32>, !kernel.view<f32>
  return
}

// -----

func.func @an_epilogue_takes_the_sum(%x: memref<64xi8>) {
  %a = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  // expected-error @below {{needs an epilogue of 1 arguments}}
  kernel.reduce %a into %a over [#kernel.axis<"i" "batch" 4>]
      : !kernel.view<f32>, !kernel.view<f32> epilogue {
  ^bb0(%sum: i32):
    kernel.yield %sum : i32
  }
  return
}

// -----

func.func @an_epilogue_needs_no_library(%x: memref<64xi8>) {
  %a = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  // expected-error @below {{'math.sin' cannot be part of an epilogue}}
  kernel.reduce %a into %a over [#kernel.axis<"i" "batch" 4>]
      : !kernel.view<f32>, !kernel.view<f32> epilogue {
  ^bb0(%sum: f32):
    %sine = math.sin %sum : f32
    kernel.yield %sine : f32
  }
  return
}

// -----

func.func @an_epilogue_yields_the_outputs_type(%x: memref<64xi8>) {
  %a = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  // expected-error @below {{needs an epilogue that yields f32}}
  kernel.reduce %a into %a over [#kernel.axis<"i" "batch" 4>]
      : !kernel.view<f32>, !kernel.view<f32> epilogue {
  ^bb0(%sum: f32):
    %whole = arith.fptosi %sum : f32 to i32
    kernel.yield %whole : i32
  }
  return
}

// -----

func.func @factors_have_one_type(%x: memref<64xi8>) {
  %a = kernel.view %x[0] affine_map<(m, n, k) -> (m + k)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  %b = kernel.view %x[0] affine_map<(m, n, k) -> (n + k)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f16>
  %c = kernel.view %x[0] affine_map<(m, n, k) -> (m * 2 + n)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  // expected-error @below {{multiplies f32 by f16}}
  kernel.contract %a, %b into %c over [#kernel.axis<"m" "row" 2>, #kernel.axis<"n" "column" 2>, #kernel.axis<"k" "reduction" 2>]
      tile <engine = "fma", rows = 64, columns = 64, depth = 16> : !kernel.view<f32>, !kernel.view<f16>, !kernel.view<f32>
  return
}

// -----

func.func @the_first_input_has_no_columns(%x: memref<64xi8>) {
  %a = kernel.view %x[0] affine_map<(m, n, k) -> (m + n)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  %b = kernel.view %x[0] affine_map<(m, n, k) -> (n + k)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  %c = kernel.view %x[0] affine_map<(m, n, k) -> (m * 2 + n)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  // expected-error @below {{axis 'n' has a role that keeps it out of the first input}}
  kernel.contract %a, %b into %c over [#kernel.axis<"m" "row" 2>, #kernel.axis<"n" "column" 2>, #kernel.axis<"k" "reduction" 2>]
      tile <engine = "fma", rows = 64, columns = 64, depth = 16> : !kernel.view<f32>, !kernel.view<f32>, !kernel.view<f32>
  return
}

// -----

func.func @the_second_input_has_no_rows(%x: memref<64xi8>) {
  %a = kernel.view %x[0] affine_map<(m, n, k) -> (m + k)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  %b = kernel.view %x[0] affine_map<(m, n, k) -> (m + n)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  %c = kernel.view %x[0] affine_map<(m, n, k) -> (m * 2 + n)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  // expected-error @below {{axis 'm' has a role that keeps it out of the second input}}
  kernel.contract %a, %b into %c over [#kernel.axis<"m" "row" 2>, #kernel.axis<"n" "column" 2>, #kernel.axis<"k" "reduction" 2>]
      tile <engine = "fma", rows = 64, columns = 64, depth = 16> : !kernel.view<f32>, !kernel.view<f32>, !kernel.view<f32>
  return
}

// -----

func.func @a_contraction_has_columns(%x: memref<64xi8>) {
  %a = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  // expected-error @below {{needs a column axis}}
  kernel.contract %a, %a into %a over [#kernel.axis<"i" "row" 4>]
      tile <engine = "fma", rows = 64, columns = 64, depth = 16> : !kernel.view<f32>, !kernel.view<f32>, !kernel.view<f32>
  return
}

// -----

func.func @a_stencil_has_a_size_for_each_axis(%x: memref<64xi8>) {
  %a = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  // expected-error @below {{needs a positive size for each of 1 axes}}
  kernel.stencil %a, %a into %a over [#kernel.axis<"i" "batch" 4>]
      registers <sizes = [1, 1]> : !kernel.view<f32>, !kernel.view<f32>, !kernel.view<f32>
  return
}

// -----

func.func @a_transform_has_positions_and_points(%x: memref<64xi8>) {
  %a = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  %b = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  // expected-error @below {{has 0 position axes and 0 point axes}}
  kernel.transform %a into %b over [#kernel.axis<"i" "batch" 4>]
      by "winograd" "taps" : !kernel.view<f32>, !kernel.view<f32>
  return
}

// -----

func.func @a_transform_takes_floats(%x: memref<64xi8>) {
  %a = kernel.view %x[0] affine_map<(i, j) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<i32>
  %b = kernel.view %x[0] affine_map<(i, j) -> (j)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<i32>
  // expected-error @below {{transforms no integers}}
  kernel.transform %a into %b over [#kernel.axis<"i" "position" 3>, #kernel.axis<"j" "point" 4>]
      by "winograd" "taps" : !kernel.view<i32>, !kernel.view<i32>
  return
}

// -----

func.func @a_transform_has_enough_points(%x: memref<64xi8>) {
  %a = kernel.view %x[0] affine_map<(i, j) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  %b = kernel.view %x[0] affine_map<(i, j) -> (j)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  // expected-error @below {{cannot take 4 positions to 3 points}}
  kernel.transform %a into %b over [#kernel.axis<"i" "position" 4>, #kernel.axis<"j" "point" 3>]
      by "winograd" "taps" : !kernel.view<f32>, !kernel.view<f32>
  return
}

// -----

func.func @a_fourier_point_is_complex(%x: memref<64xi8>) {
  %a = kernel.view %x[0] affine_map<(i, j, k) -> (i)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  %b = kernel.view %x[0] affine_map<(i, j, k) -> (j + k)> extents [4] strides [1] align 4 : memref<64xi8> -> !kernel.view<f32>
  // expected-error @below {{cannot have 4 components}}
  kernel.transform %a into %b over [#kernel.axis<"i" "position" 4>, #kernel.axis<"j" "point" 3>, #kernel.axis<"k" "point" 4>]
      by "fourier" "taps" : !kernel.view<f32>, !kernel.view<f32>
  return
}

// -----

func.func @a_buffer_comes_from_the_caller() {
  %own = memref.alloc() : memref<64xi8>
  // expected-error @below {{a buffer must be an argument, the scratch, or bytes of the last argument}}
  kernel.launch "reduce_0"(%own) blocks 1 threads 1 local_bytes 0 : memref<64xi8>
  return
}

// -----

func.func @a_part_lies_within_the_workspace(%workspace: memref<300xi8>) {
  %offset = arith.constant 256 : index
  %part = memref.view %workspace[%offset][] : memref<300xi8> to memref<64xi8>
  // expected-error @below {{a part of the workspace must lie within it}}
  kernel.launch "reduce_0"(%part) blocks 1 threads 1 local_bytes 0 : memref<64xi8>
  return
}

// -----

#map = #kernel.tensor_map<buffer = 1, offset = 0, element = f16, extents = [8], strides = [],
                          box = [8], steps = [1], lower = [], upper = []>
func.func @a_tensor_map_has_a_buffer(%x: memref<64xi8>) {
  // expected-error @below {{has 1 buffers, but a tensor map of buffer 1}}
  kernel.launch "contract_0"(%x) blocks 1 threads 1 local_bytes 0 maps [#map] : memref<64xi8>
  return
}

// -----

func.func @each_buffer_has_a_slot(%x: memref<64xi8>) {
  // expected-error @below {{needs an offset and a slot for each of its 1 buffers}}
  kernel.call_asm "f" in "f.s" metadata 5 grid [64, 1, 1] workgroup [64, 1, 1] words [0, 0]
      (%x) offsets [0] slots [0, 0] : memref<64xi8>
  return
}

// -----

func.func @a_slot_holds_an_address(%x: memref<64xi8>) {
  // expected-error @below {{has no room for an address at byte 4 of its 8}}
  kernel.call_asm "f" in "f.s" metadata 5 grid [64, 1, 1] workgroup [64, 1, 1] words [0, 0]
      (%x) offsets [0] slots [4] : memref<64xi8>
  return
}

// -----

func.func @a_grid_is_not_empty(%x: memref<64xi8>) {
  // expected-error @below {{needs a grid and a workgroup of three positive extents}}
  kernel.call_asm "f" in "f.s" metadata 5 grid [64, 0, 1] workgroup [64, 1, 1] words [0, 0]
      (%x) offsets [0] slots [0] : memref<64xi8>
  return
}
