// What is not raised stays exactly as it was, with a remark.
// RUN: conv-opt %s --convert-linalg-to-conv --verify-diagnostics -o %t
// RUN: conv-opt %s | diff - %t

func.func @an_offset(%x: tensor<9xf32>, %w: tensor<3xf32>, %init: tensor<4xf32>) {
  // expected-remark @below {{'linalg.generic' is left as it is: an index of its images is not a sum of loops times constants}}
  %y = linalg.generic {
      indexing_maps = [affine_map<(o, r) -> (o + r + 1)>, affine_map<(o, r) -> (r)>, affine_map<(o, r) -> (o)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x, %w : tensor<9xf32>, tensor<3xf32>) outs(%init : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<4xf32>
  return
}

func.func @a_difference_of_products(%x: tensor<9xf32>, %w: tensor<3xf32>, %init: tensor<4xf32>) {
  // expected-remark @below {{its body does not add the product of its first two inputs to its result}}
  %y = linalg.generic {
      indexing_maps = [affine_map<(o, r) -> (o + r)>, affine_map<(o, r) -> (r)>, affine_map<(o, r) -> (o)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x, %w : tensor<9xf32>, tensor<3xf32>) outs(%init : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %product = arith.mulf %a, %b : f32
    %next = arith.subf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<4xf32>
  return
}

func.func @a_varying_zero_point(%x: tensor<9xi32>, %w: tensor<3xi32>, %init: tensor<4xi32>) {
  // expected-remark @below {{a zero point of it is not one number}}
  %y = linalg.generic {
      indexing_maps = [affine_map<(o, r) -> (o + r)>, affine_map<(o, r) -> (r)>, affine_map<(o, r) -> (o)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x, %w : tensor<9xi32>, tensor<3xi32>) outs(%init : tensor<4xi32>) {
  ^bb0(%a: i32, %b: i32, %sum: i32):
    %shifted = arith.subi %a, %b : i32
    %product = arith.muli %shifted, %b : i32
    %next = arith.addi %sum, %product : i32
    linalg.yield %next : i32
  } -> tensor<4xi32>
  return
}

func.func @doubles(%x: tensor<9xf64>, %w: tensor<3xf64>, %init: tensor<4xf64>) {
  // expected-remark @below {{elements must be f32, f16, bf16, f8E4M3FN, f8E5M2, i8 or i32}}
  %y = linalg.generic {
      indexing_maps = [affine_map<(o, r) -> (o + r)>, affine_map<(o, r) -> (r)>, affine_map<(o, r) -> (o)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x, %w : tensor<9xf64>, tensor<3xf64>) outs(%init : tensor<4xf64>) {
  ^bb0(%a: f64, %b: f64, %sum: f64):
    %product = arith.mulf %a, %b : f64
    %next = arith.addf %sum, %product : f64
    linalg.yield %next : f64
  } -> tensor<4xf64>
  return
}

func.func @narrow_sums(%x: tensor<9xi8>, %w: tensor<3xi8>, %init: tensor<4xi8>) {
  // expected-remark @below {{it sums in i8}}
  %y = linalg.generic {
      indexing_maps = [affine_map<(o, r) -> (o + r)>, affine_map<(o, r) -> (r)>, affine_map<(o, r) -> (o)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x, %w : tensor<9xi8>, tensor<3xi8>) outs(%init : tensor<4xi8>) {
  ^bb0(%a: i8, %b: i8, %sum: i8):
    %product = arith.muli %a, %b : i8
    %next = arith.addi %sum, %product : i8
    linalg.yield %next : i8
  } -> tensor<4xi8>
  return
}

func.func @an_encoding(%x: tensor<9xf32, "other">, %w: tensor<3xf32>, %init: tensor<4xf32>) {
  // expected-remark @below {{an operand is neither a tensor without an encoding nor a strided buffer of the host}}
  %y = linalg.generic {
      indexing_maps = [affine_map<(o, r) -> (o + r)>, affine_map<(o, r) -> (r)>, affine_map<(o, r) -> (o)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x, %w : tensor<9xf32, "other">, tensor<3xf32>) outs(%init : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<4xf32>
  return
}

func.func @a_loop_in_two_places(%x: tensor<9x4xf32>, %w: tensor<3xf32>, %init: tensor<4xf32>) {
  // expected-remark @below {{loop 0 indexes its images twice}}
  %y = linalg.generic {
      indexing_maps = [affine_map<(o, r) -> (o + r, o)>, affine_map<(o, r) -> (r)>, affine_map<(o, r) -> (o)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x, %w : tensor<9x4xf32>, tensor<3xf32>) outs(%init : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<4xf32>
  return
}

func.func @a_sum_over_the_images_alone(%x: tensor<9x2xf32>, %w: tensor<3xf32>, %init: tensor<4xf32>) {
  // expected-remark @below {{loop 2 indexes its images alone}}
  %y = linalg.generic {
      indexing_maps = [affine_map<(o, r, s) -> (o + r, s)>,
                       affine_map<(o, r, s) -> (r)>,
                       affine_map<(o, r, s) -> (o)>],
      iterator_types = ["parallel", "reduction", "reduction"]}
      ins(%x, %w : tensor<9x2xf32>, tensor<3xf32>) outs(%init : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<4xf32>
  return
}

func.func @two_taps_in_one_index(%x: tensor<9xf32>, %w: tensor<3x2xf32>, %init: tensor<4xf32>) {
  // expected-remark @below {{an index of its images is not that of a pixel and a tap}}
  %y = linalg.generic {
      indexing_maps = [affine_map<(o, r, s) -> (o + r + s)>,
                       affine_map<(o, r, s) -> (r, s)>,
                       affine_map<(o, r, s) -> (o)>],
      iterator_types = ["parallel", "reduction", "reduction"]}
      ins(%x, %w : tensor<9xf32>, tensor<3x2xf32>) outs(%init : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<4xf32>
  return
}

func.func @four_axes(%x: tensor<2x2x2x2x9xf32>, %w: tensor<3xf32>, %init: tensor<2x2x2x2x4xf32>) {
  // expected-remark @below {{it has 4 spatial axes}}
  %y = linalg.generic {
      indexing_maps = [affine_map<(n, a, b, c, o, r) -> (n, a, b, c, o + r)>,
                       affine_map<(n, a, b, c, o, r) -> (r)>,
                       affine_map<(n, a, b, c, o, r) -> (n, a, b, c, o)>],
      iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel", "reduction"]}
      ins(%x, %w : tensor<2x2x2x2x9xf32>, tensor<3xf32>) outs(%init : tensor<2x2x2x2x4xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<2x2x2x2x4xf32>
  return
}

func.func @two_loops_of_filters(%x: tensor<9xf32>, %w: tensor<2x2x3xf32>, %init: tensor<2x2x4xf32>) {
  // expected-remark @below {{it has more loops than a batch, groups, channels and spatial axes}}
  %y = linalg.generic {
      indexing_maps = [affine_map<(j, k, o, r) -> (o + r)>,
                       affine_map<(j, k, o, r) -> (j, k, r)>,
                       affine_map<(j, k, o, r) -> (j, k, o)>],
      iterator_types = ["parallel", "parallel", "parallel", "reduction"]}
      ins(%x, %w : tensor<9xf32>, tensor<2x2x3xf32>) outs(%init : tensor<2x2x4xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<2x2x4xf32>
  return
}

func.func @a_diagonal_filter(%x: tensor<9xf32>, %w: tensor<3x3xf32>, %init: tensor<4xf32>) {
  // expected-remark @below {{a dimension of its filter or its result is not indexed by one loop}}
  %y = linalg.generic {
      indexing_maps = [affine_map<(o, r) -> (o + r)>, affine_map<(o, r) -> (r, r)>, affine_map<(o, r) -> (o)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x, %w : tensor<9xf32>, tensor<3x3xf32>) outs(%init : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<4xf32>
  return
}

func.func @dynamic_groups(%x: tensor<?x9xf32>, %w: tensor<?x3xf32>, %init: tensor<?x4xf32>) {
  // expected-remark @below {{its number of groups is dynamic}}
  %y = linalg.generic {
      indexing_maps = [affine_map<(g, o, r) -> (g, o + r)>,
                       affine_map<(g, o, r) -> (g, r)>,
                       affine_map<(g, o, r) -> (g, o)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x, %w : tensor<?x9xf32>, tensor<?x3xf32>) outs(%init : tensor<?x4xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<?x4xf32>
  return
}

func.func @groups_apart_from_their_channels(%x: memref<2x6x2xf32>, %w: memref<2x2x3xf32>, %init: memref<2x4xf32>) {
  // expected-remark @below {{it works on buffers, and its groups or zero points would need further ones}}
  linalg.generic {
      indexing_maps = [affine_map<(g, o, c, r) -> (g, o + r, c)>,
                       affine_map<(g, o, c, r) -> (g, c, r)>,
                       affine_map<(g, o, c, r) -> (g, o)>],
      iterator_types = ["parallel", "parallel", "reduction", "reduction"]}
      ins(%x, %w : memref<2x6x2xf32>, memref<2x2x3xf32>) outs(%init : memref<2x4xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  }
  return
}

#images = affine_map<(o, r) -> (o + r)>
#taps = affine_map<(o, r) -> (r)>
#outputs = affine_map<(o, r) -> (o)>
func.func @two_results(%x: tensor<9xf32>, %w: tensor<3xf32>, %init: tensor<4xf32>) {
  // expected-remark @below {{it has several results}}
  %y:2 = linalg.generic {indexing_maps = [#images, #taps, #outputs, #outputs], iterator_types = ["parallel", "reduction"]}
      ins(%x, %w : tensor<9xf32>, tensor<3xf32>) outs(%init, %init : tensor<4xf32>, tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32, %other: f32):
    %product = arith.mulf %a, %b : f32
    linalg.yield %product, %other : f32, f32
  } -> (tensor<4xf32>, tensor<4xf32>)
  return
}
