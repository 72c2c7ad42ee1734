// RUN: conv-opt %s --conv-select-algorithm="target=cpu" --verify-diagnostics | FileCheck %s

// A smaller tile gives the same code here, but a stored config stays as it is.
func.func @pinned(%x: tensor<1x4x5x8xf32>, %w: tensor<16x1x1x8xf32>) -> tensor<1x4x5x16xf32> {
  // CHECK: solver "ImplicitGemm" config "512x512x256"
  %y = conv.forward %x, %w layouts [nhwc, khwc, nhwc] solver "ImplicitGemm" config "512x512x256"
      : (tensor<1x4x5x8xf32>, tensor<16x1x1x8xf32>) -> tensor<1x4x5x16xf32>
  return %y : tensor<1x4x5x16xf32>
}
