// DEFINE: %{host} = mlir-opt --load-dialect-plugin=%build/lib/libconvopt-mlir.so \
// DEFINE:     --load-pass-plugin=%build/lib/libconvopt-mlir.so
// DEFINE: %{packed} = --one-shot-bufferize="bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map"
// RUN: conv-opt %s --conv-outline -o %t.tensors
// RUN: %{host} %s %{packed} -o %t.packed
// RUN: %{host} %s --one-shot-bufferize=bufferize-function-boundaries -o %t.strided

// A call holds its op in every form of IR, and outlining or bufferizing again changes nothing.
// RUN: conv-opt %t.tensors --conv-outline --emit-bytecode | conv-opt --mlir-print-op-generic | conv-opt | FileCheck %s
// RUN: %{host} %t.packed %{packed} | diff - %t.packed
// CHECK: %[[EMPTY:.*]] = tensor.empty()
// CHECK-NEXT: conv.call ins(%arg0, %arg1 : {{.*}}) outs(%[[EMPTY]] : tensor<2x8x12x12xf32>) -> tensor<2x8x12x12xf32> {
// CHECK-NEXT: ^bb0(%[[X:.*]]: tensor<2x8x12x12xf32>, %[[W:.*]]: tensor<8x8x3x3xf32>):
// CHECK-NEXT: %[[Y:.*]] = conv.forward %[[X]], %[[W]]
// CHECK-NEXT: conv.yield %[[Y]]

// RUN: conv-opt %t.tensors --conv-select-algorithm=solver=TiledFft | FileCheck %s --check-prefix=CHOSEN
// RUN: conv-opt %t.packed --conv-select-algorithm=solver=TiledFft | FileCheck %s --check-prefix=CHOSEN
// CHOSEN: conv.call
// CHOSEN: solver "TiledFft" config

// RUN: not conv-opt %t.tensors --conv-pipeline="solver=Winograd workspace-limit=8" 2>&1 | FileCheck %s --check-prefix=REFUSED
// RUN: not conv-opt %t.packed --conv-pipeline="solver=Winograd workspace-limit=8" 2>&1 | FileCheck %s --check-prefix=REFUSED
// RUN: not conv-opt %t.strided --conv-pipeline="solver=Winograd workspace-limit=8" 2>&1 | FileCheck %s --check-prefix=REFUSED
// REFUSED: error: no solver applies. Winograd: {{.*}}workspace

// Where the strides are unknown, the options go on to run time.
// RUN: conv-opt %t.strided --conv-select-algorithm="solver=ImplicitGemm workspace-limit=8" | FileCheck %s --check-prefix=DEFERRED
// DEFERRED: solver "ImplicitGemm" {conv.limits = #conv.limits<policy = "auto", workspace = 8>}

// So does a limit from before bufferization.
// RUN: conv-opt %s --conv-select-algorithm=workspace-limit=8 | %{host} --one-shot-bufferize=bufferize-function-boundaries \
// RUN:     | conv-opt --conv-select-algorithm | FileCheck %s --check-prefix=KEPT
// KEPT: conv.call
// KEPT: #conv.limits<policy = "auto", workspace = 8>

// RUN: conv-opt %t.tensors --convert-conv-to-linalg | FileCheck %s --check-prefix=LINALG --implicit-check-not=conv.
// RUN: conv-opt %t.packed --convert-conv-to-linalg | FileCheck %s --check-prefixes=LINALG,STORE --implicit-check-not=conv.
// LINALG: linalg.generic
// STORE: bufferization.materialize_in_destination

// RUN: not conv-opt %t.packed --conv-select-algorithm --convert-conv-to-kernel 2>&1 | FileCheck %s --check-prefix=KERNEL
// KERNEL: cannot be lowered

!x = tensor<2x8x12x12xf32>
func.func @layer(%x: !x, %w: tensor<8x8x3x3xf32>) -> !x {
  %y = conv.forward %x, %w layouts [nchw, kchw, nchw] padding same : (!x, tensor<8x8x3x3xf32>) -> !x
  return %y : !x
}
