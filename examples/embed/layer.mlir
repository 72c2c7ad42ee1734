// A padded convolution and a ReLU, which --conv-pipeline takes, and a sum, which it leaves.
func.func @main(%x: tensor<1x4x6xf32>, %w: tensor<2x4x3xf32>) -> tensor<f32> {
  %zero = arith.constant 0.0 : f32
  %zeros = arith.constant dense<0.0> : tensor<1x2x6xf32>
  %padded = tensor.pad %x low[0, 0, 1] high[0, 0, 1] {
  ^bb0(%n: index, %c: index, %i: index):
    tensor.yield %zero : f32
  } : tensor<1x4x6xf32> to tensor<1x4x8xf32>
  %y = linalg.conv_1d_ncw_fcw ins(%padded, %w : tensor<1x4x8xf32>, tensor<2x4x3xf32>)
      outs(%zeros : tensor<1x2x6xf32>) -> tensor<1x2x6xf32>
  %relu = linalg.max ins(%y, %zeros : tensor<1x2x6xf32>, tensor<1x2x6xf32>)
      outs(%zeros : tensor<1x2x6xf32>) -> tensor<1x2x6xf32>
  %start = arith.constant dense<0.0> : tensor<f32>
  %sum = linalg.reduce { arith.addf } ins(%relu : tensor<1x2x6xf32>) outs(%start : tensor<f32>)
      dimensions = [0, 1, 2]
  return %sum : tensor<f32>
}
