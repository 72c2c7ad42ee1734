// RUN: conv-opt %s --convert-kernel-to-target --split-input-file --verify-diagnostics

!view = !kernel.view<f32>
// expected-error @below {{the module has no conv.target}}
module {
  func.func @there_is_a_target(%x: memref<4xf32>) {
    %v = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<4xf32> -> !view
    kernel.reduce %v into %v over [#kernel.axis<"i" "batch" 4>] : !view, !view
    return
  }
}

// -----

!view = !kernel.view<f32>
module attributes {conv.target = #conv.target<"sm_80", compute_units = 1, max_alloc = 1024, math = "strict">} {
  func.func @the_target_has_the_tile(%x: memref<1xf32>) {
    %v = kernel.view %x[0] affine_map<(m, n, k) -> ()> extents [] strides [] align 4 : memref<1xf32> -> !view
    // expected-error @below {{sm_80 has no such tile for these operands}}
    kernel.contract %v, %v into %v
        over [#kernel.axis<"m" "row" 1>, #kernel.axis<"n" "column" 1>, #kernel.axis<"k" "reduction" 1>]
        tile <engine = "fma", rows = 3, columns = 5, depth = 7> : !view, !view, !view
    return
  }
}

// -----

// expected-error @below {{an assembly kernel cannot run on sm_80}}
module attributes {conv.target = #conv.target<"sm_80", compute_units = 1, max_alloc = 1024, math = "strict">} {
  func.func @assembly_is_for_amd(%x: memref<64xi8>) {
    kernel.call_asm "f" in "f.s" metadata 5 grid [64, 1, 1] workgroup [64, 1, 1] words [0, 0]
        (%x) offsets [0] slots [0] : memref<64xi8>
    return
  }
}

// -----

!view = !kernel.view<f32>
module attributes {conv.target = #conv.target<"sm_80", compute_units = 1, max_alloc = 1024, math = "strict">} {
  func.func @a_grid_has_a_limit(%x: memref<4xf32>) {
    %v = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<4xf32> -> !view
    // expected-error @below {{but a launch has at most 2^31 - 1}}
    kernel.reduce %v into %v over [#kernel.axis<"i" "batch" 1125899906842624>] : !view, !view
    return
  }
}

// -----

!view = !kernel.view<f32>
module attributes {conv.target = #conv.target<"gfx906", compute_units = 1, max_alloc = 1024, math = "strict">} {
  func.func @hip_has_a_lower_limit(%x: memref<4xf32>) {
    %v = kernel.view %x[0] affine_map<(i) -> (i)> extents [4] strides [1] align 4 : memref<4xf32> -> !view
    // expected-error @below {{but HIP launches at most 2^32 - 1}}
    kernel.reduce %v into %v over [#kernel.axis<"i" "batch" 137438953472>] : !view, !view
    return
  }
}

// -----

!view = !kernel.view<f32>
module attributes {conv.target = #conv.target<"sm_80", compute_units = 1, max_alloc = 1024, math = "strict">} {
  func.func @sums_fit_the_registers(%x: memref<4096xf32>) {
    %v = kernel.view %x[0] affine_map<(i) -> (i)> extents [4096] strides [1] align 4 : memref<4096xf32> -> !view
    // expected-error @below {{does not fit the registers of sm_80}}
    kernel.stencil %v, %v into %v over [#kernel.axis<"i" "batch" 4096>]
        registers <sizes = [4096]> : !view, !view, !view
    return
  }
}

// -----

!view = !kernel.view<f16>
!x = memref<128x65xf16>
module attributes {conv.target = #conv.target<"sm_90a", compute_units = 1, max_alloc = 1024, math = "strict">} {
  func.func @tma_takes_whole_lines(%x: !x) {
    %a = kernel.view %x[0] affine_map<(m, n, k) -> (m, k)> extents [128, 64] strides [65, 1] align 16 : !x -> !view
    %b = kernel.view %x[0] affine_map<(m, n, k) -> (n, k)> extents [64, 64] strides [65, 1] align 16 : !x -> !view
    %c = kernel.view %x[0] affine_map<(m, n, k) -> (m, n)> extents [128, 64] strides [65, 1] align 16 : !x -> !view
    // expected-error @below {{TMA cannot load these views in this tile}}
    kernel.contract %a, %b into %c
        over [#kernel.axis<"m" "row" 128>, #kernel.axis<"n" "column" 64>, #kernel.axis<"k" "reduction" 64>]
        tile <engine = "wgmma", rows = 128, columns = 64, depth = 64> : !view, !view, !view
    return
  }
}
