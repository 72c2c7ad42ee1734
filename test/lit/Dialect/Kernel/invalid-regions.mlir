// RUN: conv-opt %s --split-input-file --verify-diagnostics

func.func @a_map_has_a_tail(%x: memref<16xf32>) {
  %v = kernel.view %x[0] affine_map<(i, j) -> (i, j)> extents [4, 4] strides [4, 1] align 4
      : memref<16xf32> -> !kernel.view<f32>
  // expected-error @below {{needs a tail, and no other region}}
  kernel.map %v into %v over [#kernel.axis<"i" "batch" 4>, #kernel.axis<"j" "row" 4>]
      : !kernel.view<f32>, !kernel.view<f32>
  return
}

// -----

func.func @a_map_has_rows(%x: memref<16xf32>) {
  %v = kernel.view %x[0] affine_map<(i, j) -> (i, j)> extents [4, 4] strides [4, 1] align 4
      : memref<16xf32> -> !kernel.view<f32>
  // expected-error @below {{needs a batch axis and a row axis}}
  kernel.map %v into %v over [#kernel.axis<"i" "batch" 4>, #kernel.axis<"j" "batch" 4>]
      {kernel.stores = ["element"]} : !kernel.view<f32>, !kernel.view<f32> tail {
  ^bb0(%e: f32):
    kernel.yield %e : f32
  }
  return
}

// -----

func.func @a_map_has_no_columns(%x: memref<16xf32>) {
  %v = kernel.view %x[0] affine_map<(i, j) -> (i, j)> extents [4, 4] strides [4, 1] align 4
      : memref<16xf32> -> !kernel.view<f32>
  // expected-error @below {{axis 'j' must be a batch, row, split or derived axis}}
  kernel.map %v into %v over [#kernel.axis<"i" "batch" 4>, #kernel.axis<"j" "column" 4>]
      {kernel.stores = ["element"]} : !kernel.view<f32>, !kernel.view<f32> tail {
  ^bb0(%e: f32):
    kernel.yield %e : f32
  }
  return
}

// -----

func.func @a_tail_lists_its_stores(%x: memref<16xf32>) {
  %v = kernel.view %x[0] affine_map<(i, j) -> (i, j)> extents [4, 4] strides [4, 1] align 4
      : memref<16xf32> -> !kernel.view<f32>
  // expected-error @below {{needs a list as kernel.stores}}
  kernel.map %v into %v over [#kernel.axis<"i" "batch" 4>, #kernel.axis<"j" "row" 4>]
      : !kernel.view<f32>, !kernel.view<f32> tail {
  ^bb0(%e: f32):
    kernel.yield %e : f32
  }
  return
}

// -----

func.func @each_store_has_a_view(%x: memref<16xf32>) {
  %v = kernel.view %x[0] affine_map<(i, j) -> (i, j)> extents [4, 4] strides [4, 1] align 4
      : memref<16xf32> -> !kernel.view<f32>
  // expected-error @below {{has too few extra operands for its prologue and its tail}}
  kernel.map %v into %v over [#kernel.axis<"i" "batch" 4>, #kernel.axis<"j" "row" 4>]
      {kernel.stores = ["element", "sum"]} : !kernel.view<f32>, !kernel.view<f32> tail {
  ^bb0(%e: f32):
    kernel.yield %e : f32
  }
  return
}

// -----

func.func @a_moment_takes_three_values(%x: memref<16xf32>) {
  %v = kernel.view %x[0] affine_map<(i, j) -> (i, j)> extents [4, 4] strides [4, 1] align 4
      : memref<16xf32> -> !kernel.view<f32>
  // expected-error @below {{needs a tail that yields f32, f32, f32}}
  kernel.map %v into %v over [#kernel.axis<"i" "batch" 4>, #kernel.axis<"j" "row" 4>]
      {kernel.stores = ["mean"]} : !kernel.view<f32>, !kernel.view<f32> tail {
  ^bb0(%e: f32):
    kernel.yield %e : f32
  }
  return
}

// -----

func.func @a_prologue_names_its_input(%x: memref<16xf32>) {
  %v = kernel.view %x[0] affine_map<(i, j) -> (i, j)> extents [4, 4] strides [4, 1] align 4
      : memref<16xf32> -> !kernel.view<f32>
  // expected-error @below {{has a prologue, and must name one of its inputs for it}}
  kernel.reduce %v into %v over [#kernel.axis<"i" "batch" 4>, #kernel.axis<"j" "batch" 4>]
      : !kernel.view<f32>, !kernel.view<f32> prologue {
  ^bb0(%e: f32):
    kernel.yield %e : f32
  }
  return
}
