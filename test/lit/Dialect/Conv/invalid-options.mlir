// DEFINE: %{select} = not conv-opt %s --conv-select-algorithm
// RUN: %{select}=policy=best 2>&1 | FileCheck %s -DWHY="policy is 'best', but must be 'auto' or 'miopen'"
// RUN: %{select}=math=fast 2>&1 | FileCheck %s -DWHY="'fast'"
// RUN: %{select}=solver=Fastest 2>&1 | FileCheck %s -DWHY="'Fastest'"
// RUN: %{select}=algorithm=magic 2>&1 | FileCheck %s -DWHY="'magic'"
// RUN: %{select}="policy=miopen solver=Winograd" 2>&1 | FileCheck %s -DWHY="Winograd is not one of MIOpen's solvers"
// RUN: %{select}="solver=ImplicitGemm algorithm=FFT" 2>&1 | FileCheck %s -DWHY="no solver named ImplicitGemm implements the algorithm FFT"
// RUN: %{select}="solver=ImplicitGemm config=1x1x1" 2>&1 | FileCheck %s -DWHY="ImplicitGemm: has no config '1x1x1'"
// RUN: %{select}=find-db=%s 2>&1 | FileCheck %s -DWHY="which is not a folder"
// RUN: not conv-opt %s --convert-kernel-to-target=emit=elf 2>&1 | FileCheck %s -DWHY="emit is 'elf', but must be ir, asm or binary"
// CHECK: error: {{.*}}[[WHY]]

!t = tensor<1x1x1xf32>
func.func @layer(%t: !t) -> !t {
  %y = conv.forward %t, %t layouts [ncw, kcw, ncw] : (!t, !t) -> !t
  return %y : !t
}
