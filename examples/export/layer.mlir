// A padded 3x3 convolution with a bias and a ReLU, as a framework would give it.
!x = tensor<4x28x28x64xf16>
!padded = tensor<4x30x30x64xf16>
!w = tensor<128x3x3x64xf16>
!sums = tensor<4x28x28x128xf32>
!y = tensor<4x28x28x128xf16>
#each = affine_map<(n, h, w, k) -> (n, h, w, k)>
#channel = affine_map<(n, h, w, k) -> (k)>

func.func @layer(%x: !x, %w: !w, %bias: tensor<128xf32>) -> !y {
  %zero = arith.constant 0.0 : f16
  %padded = tensor.pad %x low[0, 1, 1, 0] high[0, 1, 1, 0] {
  ^bb0(%n: index, %i: index, %j: index, %c: index):
    tensor.yield %zero : f16
  } : !x to !padded
  %zeros = arith.constant dense<0.0> : !sums
  %sums = linalg.conv_2d_nhwc_fhwc ins(%padded, %w : !padded, !w) outs(%zeros : !sums) -> !sums
  %empty = tensor.empty() : !y
  %y = linalg.generic {indexing_maps = [#each, #channel, #each],
                       iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%sums, %bias : !sums, tensor<128xf32>) outs(%empty : !y) {
  ^bb0(%sum: f32, %b: f32, %unused: f16):
    %floor = arith.constant 0.0 : f32
    %biased = arith.addf %sum, %b : f32
    %active = arith.maximumf %biased, %floor : f32
    %rounded = arith.truncf %active : f32 to f16
    linalg.yield %rounded : f16
  } -> !y
  return %y : !y
}
