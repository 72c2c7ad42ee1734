// RUN: conv-opt %s --conv-pipeline="target=sm_90a" | conv-opt | FileCheck %s
// RUN: conv-opt %s --conv-select-algorithm=solver=ImplicitGemm --convert-conv-to-kernel | conv-opt --convert-kernel-to-target=emit=ir | FileCheck %s --check-prefix=IR
// RUN: not conv-opt %s --convert-conv-to-kernel 2>&1 | FileCheck %s --check-prefix=ORDER
// RUN: not conv-opt %s --conv-pipeline="target=gfx800" 2>&1 | FileCheck %s --check-prefix=AMD

// CHECK: func.func @layer(%{{.*}}: memref<8x56x56x64xf16> {{.*}}kernel.result = 0{{.*}}memref<0xi8>)
// CHECK-NEXT: kernel.launch "contract_0_convopt_fwd_{{.*}}"({{.*}}) blocks {{[0-9]+}} threads {{[0-9]+}} local_bytes {{[0-9]+}} maps
// CHECK: kernel.binary {{.*}}.target sm_90a{{.*}}elect.sync{{.*}}cp.async.bulk.tensor
// IR: llvm.func @contract_0
// IR: scf.for
// ORDER: run --conv-select-algorithm first
// AMD: cannot compile for gfx800

!x = tensor<8x56x56x64xf16>
func.func @layer(%x: !x, %w: tensor<64x3x3x64xf16>) -> !x {
  %y = conv.forward %x, %w layouts [nhwc, khwc, nhwc] padding [1, 1] : (!x, tensor<64x3x3x64xf16>) -> !x
  return %y : !x
}
