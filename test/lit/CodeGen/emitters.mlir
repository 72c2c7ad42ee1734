// One layer through each emitter.
// DEFINE: %{choice} =
// DEFINE: %{emit} = conv-opt %s --conv-select-algorithm="%{choice}" --convert-conv-to-kernel --convert-kernel-to-target=emit=ir

// REDEFINE: %{choice} = target=cpu:avx2 solver=ImplicitGemm
// RUN: %{emit} | FileCheck %s --check-prefix=CPU
// CPU: llvm.func @contract_0_convopt_fwd_ImplicitGemm_
// CPU: vector<8xf32>

// REDEFINE: %{choice} = target=sm_80 solver=ImplicitGemm
// RUN: %{emit} | FileCheck %s --check-prefix=SIMT
// SIMT: llvm.func @contract_0
// SIMT: mma.sync

// REDEFINE: %{choice} = target=gfx942 solver=ImplicitGemm
// RUN: %{emit} | FileCheck %s --check-prefix=MFMA
// MFMA: @contract_0{{.*}}rocdl
// MFMA: mfma

// REDEFINE: %{choice} = target=sm_90a solver=ImplicitGemmWgmma
// RUN: %{emit} | FileCheck %s --check-prefix=HOPPER
// HOPPER: kernel.launch "contract_0_convopt_fwd_ImplicitGemmWgmma_{{.*}} maps
// HOPPER: wgmma

// REDEFINE: %{choice} = target=sm_80 solver=DirectStencil
// RUN: %{emit} | FileCheck %s --check-prefix=STENCIL
// STENCIL: llvm.func @stencil_
// STENCIL: scf.for

// REDEFINE: %{choice} = target=sm_80 solver=Winograd
// RUN: %{emit} | FileCheck %s --check-prefix=TRANSFORMS
// TRANSFORMS: llvm.func @transform_0
// TRANSFORMS: llvm.func @transform_1
// TRANSFORMS: llvm.func @contract_2
// TRANSFORMS: llvm.func @transform_3

!x = tensor<8x28x28x64xf16>
func.func @layer(%x: !x, %w: tensor<64x3x3x64xf16>) -> !x {
  %y = conv.forward %x, %w layouts [nhwc, khwc, nhwc] padding [1, 1] : (!x, tensor<64x3x3x64xf16>) -> !x
  return %y : !x
}
