module attributes {conv.target = #conv.target<"cpu:avx2", compute_units = 2, max_alloc = 1073741824, math = "strict">} {
  func.func @block(%arg0: tensor<2x6x5xf32>, %arg1: tensor<6x3x3xf32>, %arg2: tensor<6xf32>) -> (tensor<2x6x5xf32>, tensor<6x3x3xf32>, tensor<6xf32>) {
    %0 = conv.forward %arg0, %arg1 layouts [ncw, kcw, ncw] padding same groups 2 solver "DirectStencil" config "1x2x3x3x1vx3" : (tensor<2x6x5xf32>, tensor<6x3x3xf32>) -> tensor<2x6x5xf32> epilogue(%arg3: f32, %arg4 = %arg2 : tensor<6xf32> as c) {
      %4 = arith.addf %arg3, %arg4 : f32
      %5 = math.tanh %4 : f32
      conv.yield %5 : f32
    }
    %1 = conv.backward_data %0, %arg1 layouts [ncw, kcw, ncw] dilations [2] padding [[1, 3]] groups 2 solver "DirectStencil" config "1x2x3x3x3x1v" : (tensor<2x6x5xf32>, tensor<6x3x3xf32>) -> tensor<2x6x5xf32>
    %2 = conv.backward_weights %arg0, %0 layouts [ncw, ncw, kcw] padding [1] groups 2 solver "DirectStencil" config "1x2x3x3x5x1v" : (tensor<2x6x5xf32>, tensor<2x6x5xf32>) -> tensor<6x3x3xf32>
    %3 = conv.backward_bias %0 layouts [ncw, c] solver "BiasSum" config "sum" : (tensor<2x6x5xf32>) -> tensor<6xf32>
    return %1, %2, %3 : tensor<2x6x5xf32>, tensor<6x3x3xf32>, tensor<6xf32>
  }
}

