"builtin.module"() ({
  "func.func"() <{function_type = (tensor<2x6x5xf32>, tensor<6x3x3xf32>, tensor<6xf32>) -> (tensor<2x6x5xf32>, tensor<6x3x3xf32>, tensor<6xf32>), sym_name = "block"}> ({
  ^bb0(%arg0: tensor<2x6x5xf32>, %arg1: tensor<6x3x3xf32>, %arg2: tensor<6xf32>):
    %0 = "tensor.empty"() : () -> tensor<2x6x5xf32>
    %1 = "conv.call"(%arg0, %arg1, %arg2, %0) <{source = "func.func @layer(%arg0: tensor<2x6x5xf32>, %arg1: tensor<6x3x3xf32>, %arg2: tensor<6xf32>) -> tensor<2x6x5xf32> {\0A  %0 = conv.forward %arg0, %arg1 layouts [ncw, kcw, ncw] padding same groups 2 : (tensor<2x6x5xf32>, tensor<6x3x3xf32>) -> tensor<2x6x5xf32> epilogue(%arg3: f32, %arg4 = %arg2 : tensor<6xf32> as c) {\0A    %1 = arith.addf %arg3, %arg4 : f32\0A    %2 = math.tanh %1 : f32\0A    conv.yield %2 : f32\0A  }\0A  return %0 : tensor<2x6x5xf32>\0A}\0A"}> : (tensor<2x6x5xf32>, tensor<6x3x3xf32>, tensor<6xf32>, tensor<2x6x5xf32>) -> tensor<2x6x5xf32>
    %2 = "tensor.empty"() : () -> tensor<2x6x5xf32>
    %3 = "conv.call"(%1, %arg1, %2) <{source = "func.func @layer(%arg0: tensor<2x6x5xf32>, %arg1: tensor<6x3x3xf32>) -> tensor<2x6x5xf32> {\0A  %0 = conv.backward_data %arg0, %arg1 layouts [ncw, kcw, ncw] dilations [2] padding [[1, 3]] groups 2 solver \22DirectStencil\22 : (tensor<2x6x5xf32>, tensor<6x3x3xf32>) -> tensor<2x6x5xf32>\0A  return %0 : tensor<2x6x5xf32>\0A}\0A"}> : (tensor<2x6x5xf32>, tensor<6x3x3xf32>, tensor<2x6x5xf32>) -> tensor<2x6x5xf32>
    %4 = "tensor.empty"() : () -> tensor<6x3x3xf32>
    %5 = "conv.call"(%arg0, %1, %4) <{source = "func.func @layer(%arg0: tensor<2x6x5xf32>, %arg1: tensor<2x6x5xf32>) -> tensor<6x3x3xf32> {\0A  %0 = conv.backward_weights %arg0, %arg1 layouts [ncw, ncw, kcw] padding [1] groups 2 : (tensor<2x6x5xf32>, tensor<2x6x5xf32>) -> tensor<6x3x3xf32>\0A  return %0 : tensor<6x3x3xf32>\0A}\0A"}> : (tensor<2x6x5xf32>, tensor<2x6x5xf32>, tensor<6x3x3xf32>) -> tensor<6x3x3xf32>
    %6 = "tensor.empty"() : () -> tensor<6xf32>
    %7 = "conv.call"(%1, %6) <{source = "func.func @layer(%arg0: tensor<2x6x5xf32>) -> tensor<6xf32> {\0A  %0 = conv.backward_bias %arg0 layouts [ncw, c] : (tensor<2x6x5xf32>) -> tensor<6xf32>\0A  return %0 : tensor<6xf32>\0A}\0A"}> : (tensor<2x6x5xf32>, tensor<6xf32>) -> tensor<6xf32>
    "func.return"(%3, %5, %7) : (tensor<2x6x5xf32>, tensor<6x3x3xf32>, tensor<6xf32>) -> ()
  }) : () -> ()
}) : () -> ()

