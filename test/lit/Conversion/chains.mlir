// DEFINE: %{lower} = conv-opt %s --conv-select-algorithm=target=sm_80 --convert-conv-to-kernel
// RUN: %{lower} | FileCheck %s
// RUN: %{lower} --convert-kernel-to-target=emit=ir | FileCheck %s --check-prefix=CODE

// A tensor takes 1024 bytes.
!x = tensor<1x16x16xf32>
!w = tensor<16x16x1xf32>

// CHECK-LABEL: @two_tensors_take_turns
// CHECK-SAME: memref<2048xi8>)
// CODE-LABEL: @two_tensors_take_turns
// CODE-COUNT-5: kernel.launch "contract_0_
func.func @two_tensors_take_turns(%x: !x, %w: !w) -> !x {
  %a = conv.forward %x, %w layouts [ncw, kcw, ncw] solver "ImplicitGemm" : (!x, !w) -> !x
  %b = conv.forward %a, %w layouts [ncw, kcw, ncw] solver "ImplicitGemm" : (!x, !w) -> !x
  %c = conv.forward %b, %w layouts [ncw, kcw, ncw] solver "ImplicitGemm" : (!x, !w) -> !x
  %d = conv.forward %c, %w layouts [ncw, kcw, ncw] solver "ImplicitGemm" : (!x, !w) -> !x
  %y = conv.forward %d, %w layouts [ncw, kcw, ncw] solver "ImplicitGemm" : (!x, !w) -> !x
  return %y : !x
}

// CHECK-LABEL: @a_skip_connection_stays_alive
// CHECK-SAME: memref<3072xi8>)
// CODE-LABEL: @a_skip_connection_stays_alive
// CODE-COUNT-3: kernel.launch "contract_0_
// CODE: kernel.launch "contract_8_
func.func @a_skip_connection_stays_alive(%x: !x, %w: !w) -> !x {
  %a = conv.forward %x, %w layouts [ncw, kcw, ncw] solver "ImplicitGemm" : (!x, !w) -> !x
  %b = conv.forward %a, %w layouts [ncw, kcw, ncw] solver "ImplicitGemm" : (!x, !w) -> !x
  %c = conv.forward %b, %w layouts [ncw, kcw, ncw] solver "ImplicitGemm" : (!x, !w) -> !x
  %y = conv.forward %c, %w layouts [ncw, kcw, ncw] solver "ImplicitGemm" : (!x, !w) -> !x
      epilogue(%sum: f32, %skip = %a : !x as ncw) {
    %added = arith.addf %sum, %skip : f32
    conv.yield %added : f32
  }
  return %y : !x
}

// CODE-COUNT-2: llvm.func @contract
// CODE-NOT: llvm.func
