// Winograd and FFT are three transforms around one product for each point.
// RUN: conv-opt %s --conv-select-algorithm=target=sm_80 --convert-conv-to-kernel \
// RUN:     | conv-opt --mlir-print-local-scope | grep -v "= kernel.view" | FileCheck %s

!x = tensor<16x4x14x14xf32>
!y = tensor<16x16x14x14xf32>
!three = tensor<16x4x3x3xf32>
!five = tensor<16x4x5x5xf32>

// CHECK-LABEL: @winograd_of_four_pixels
// CHECK-NEXT: kernel.transform {{.*}}"position" 3>{{.*}}"point" 6>{{.*}} by "winograd" "taps"
// CHECK-NEXT: kernel.transform {{.*}}"position" 6>{{.*}} by "winograd" "window"
// CHECK-NEXT: kernel.contract {{.*}}"point" "batch" 36>
// CHECK-NEXT: kernel.transform {{.*}}"position" 4>{{.*}} by "winograd" "pixels"
func.func @winograd_of_four_pixels(%x: !x, %w: !three) -> !y {
  %y = conv.forward %x, %w layouts [nchw, kchw, nchw] padding [1, 1] solver "Winograd" config "64x64x16-f4.3x4.3"
      : (!x, !three) -> !y
  return %y : !y
}

// CHECK-LABEL: @winograd_of_two_pixels
// CHECK-NEXT: kernel.transform {{.*}}"position" 3>{{.*}}"point" 4>{{.*}} by "winograd" "taps"
// CHECK-NEXT: kernel.transform {{.*}}"position" 4>{{.*}} by "winograd" "window"
// CHECK-NEXT: kernel.contract {{.*}}"point" "batch" 16>
// CHECK-NEXT: kernel.transform {{.*}}"position" 2>{{.*}} by "winograd" "pixels"
func.func @winograd_of_two_pixels(%x: !x, %w: !three) -> !y {
  %y = conv.forward %x, %w layouts [nchw, kchw, nchw] padding [1, 1] solver "Winograd" config "64x64x16-f2.3x2.3"
      : (!x, !three) -> !y
  return %y : !y
}

// CHECK-LABEL: @winograd_data_gradient
// CHECK-NEXT: kernel.transform {{.*}}"position" 3>{{.*}}"point" 6>{{.*}} by "winograd" "taps"
// CHECK-NEXT: kernel.transform {{.*}}"position" 6>{{.*}} by "winograd" "window"
// CHECK-NEXT: kernel.contract {{.*}}"point" "batch" 36>
// CHECK-NEXT: kernel.transform {{.*}}"position" 4>{{.*}} by "winograd" "pixels"
func.func @winograd_data_gradient(%dy: !y, %w: !three) -> !x {
  %dx = conv.backward_data %dy, %w layouts [nchw, kchw, nchw] padding [1, 1] solver "Winograd" config "64x64x16-f4.3x4.3"
      : (!y, !three) -> !x
  return %dx : !x
}

// CHECK-LABEL: @winograd_weight_gradient
// CHECK-NEXT: kernel.transform {{.*}}"position" 2>{{.*}}"point" 4>{{.*}} by "winograd" "taps"
// CHECK-NEXT: kernel.transform {{.*}}"position" 4>{{.*}} by "winograd" "window"
// CHECK-NEXT: kernel.contract {{.*}}"point" "batch" 16>
// CHECK-NEXT: kernel.transform {{.*}}"position" 3>{{.*}} by "winograd" "pixels"
func.func @winograd_weight_gradient(%x: !x, %dy: !y) -> !three {
  %dw = conv.backward_weights %x, %dy layouts [nchw, nchw, kchw] padding [1, 1] solver "Winograd" config "64x64x16-f3.2x3.2"
      : (!x, !y) -> !three
  return %dw : !three
}

// Of 18 rows of a real tile's spectrum, 10 are kept.
// CHECK-LABEL: @fft_of_whole_images
// CHECK-NEXT: kernel.transform {{.*}}"point" 10>{{.*}}"point" 18>{{.*}} by "fourier" "taps"
// CHECK-NEXT: kernel.transform {{.*}} by "fourier" "window"
// CHECK-NEXT: kernel.contract {{.*}}"point" "batch" 180>{{.*}}"taken" "reduction" 2>
// CHECK-NEXT: kernel.transform {{.*}}"position" 14>{{.*}} by "fourier" "pixels"
func.func @fft_of_whole_images(%x: !x, %w: !five) -> !y {
  %y = conv.forward %x, %w layouts [nchw, kchw, nchw] padding [2, 2] solver "fft"
      : (!x, !five) -> !y
  return %y : !y
}

// CHECK-LABEL: @fft_data_gradient
// CHECK-NEXT: kernel.transform {{.*}}"point" 10>{{.*}}"point" 18>{{.*}} by "fourier" "taps"
// CHECK-NEXT: kernel.transform {{.*}} by "fourier" "window"
// CHECK-NEXT: kernel.contract {{.*}}"point" "batch" 180>{{.*}}"taken" "reduction" 2>
// CHECK-NEXT: kernel.transform {{.*}}"position" 14>{{.*}} by "fourier" "pixels"
func.func @fft_data_gradient(%dy: !y, %w: !five) -> !x {
  %dx = conv.backward_data %dy, %w layouts [nchw, kchw, nchw] padding [2, 2] solver "fft"
      : (!y, !five) -> !x
  return %dx : !x
}

!large = tensor<16x4x100x100xf32>
!outputs = tensor<16x16x96x96xf32>

// CHECK-LABEL: @fft_in_tiles
// CHECK-NEXT: kernel.transform {{.*}}"oh" "batch" 5>{{.*}}"position" 20>{{.*}} by "fourier" "taps"
// CHECK-NEXT: kernel.transform {{.*}} by "fourier" "window"
// CHECK-NEXT: kernel.contract {{.*}}"depth" "reduction" 400>
// CHECK-NEXT: kernel.transform {{.*}}"position" 5>{{.*}} by "fourier" "pixels"
func.func @fft_in_tiles(%x: !large, %dy: !outputs) -> !five {
  %dw = conv.backward_weights %x, %dy layouts [nchw, nchw, kchw] solver "TiledFft" config "64x64x16-l24x24"
      : (!large, !outputs) -> !five
  return %dw : !five
}

!small = tensor<16x4x16x16xf32>
!seven = tensor<16x4x7x7xf32>
!strided = tensor<16x16x5x5xf32>

// A 7x7 filter at stride 2 becomes 2x2 phases of 2x2 parts, which all join the 4 channels.
// CHECK-LABEL: @winograd_in_parts
// CHECK-NEXT: kernel.transform {{.*}}"rh" "batch" 2>{{.*}}"phase_rh" "batch" 2>{{.*}} "taps"
// CHECK-NEXT: kernel.transform {{.*}} "window"
// CHECK-NEXT: kernel.contract {{.*}}"depth" "reduction" 64>
func.func @winograd_in_parts(%x: !small, %w: !seven) -> !strided {
  %y = conv.forward %x, %w layouts [nchw, kchw, nchw] strides [2, 2] solver "Winograd" config "64x64x16-f3.2x3.2"
      : (!small, !seven) -> !strided
  return %y : !strided
}
