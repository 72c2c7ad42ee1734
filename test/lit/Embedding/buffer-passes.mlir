// A compiled module gives the same numbers whatever upstream's buffer passes make of it. Freed
// memory is overwritten at once, so a buffer that dies before its convolution shows.

// DEFINE: %{options} =
// DEFINE: %{bufferize} = one-shot-bufferize{bufferize-function-boundaries %{options}}
// DEFINE: %{free} = buffer-deallocation-pipeline,convert-bufferization-to-memref,func.func(optimize-allocation-liveness)
// DEFINE: %{passes} =
// DEFINE: %{run} = mlir-opt -p 'builtin.module(%{passes})' \
// DEFINE:     | mlir-opt --convert-linalg-to-loops --expand-strided-metadata --lower-affine --convert-scf-to-cf \
// DEFINE:         --convert-to-llvm --reconcile-unrealized-casts \
// DEFINE:     | env GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.perturb=165 mlir-runner \
// DEFINE:         --entry-point-result=f32 --shared-libs=%build/lib/libconvopt.so,%llvm_lib/libmlir_c_runner_utils.so \
// DEFINE:     | FileCheck %s
// RUN: conv-opt %s --conv-pipeline=target=cpu -o %t

// REDEFINE: %{passes} = %{bufferize},%{free}
// RUN: cat %t | %{run}
// REDEFINE: %{passes} = inline,cse,%{bufferize},inline,canonicalize,cse,%{free}
// RUN: cat %t | %{run}
// REDEFINE: %{passes} = %{bufferize},func.func(buffer-hoisting,buffer-loop-hoisting,promote-buffers-to-stack),%{free}
// RUN: cat %t | %{run}
// REDEFINE: %{options} = function-boundary-type-conversion=identity-layout-map
// REDEFINE: %{passes} = %{bufferize},buffer-results-to-out-params{hoist-static-allocs},inline,func.func(buffer-loop-hoisting),%{free}
// RUN: cat %t | %{run}

// The host may also bufferize and free before the convolutions are compiled.
// DEFINE: %{host} = mlir-opt --load-dialect-plugin=%build/lib/libconvopt-mlir.so --load-pass-plugin=%build/lib/libconvopt-mlir.so
// REDEFINE: %{passes} = inline,func.func(optimize-allocation-liveness)
// RUN: %{host} %s -p 'builtin.module(%{bufferize},%{free},convert-conv-to-runtime)' | %{run}

// Bufferization copies no operand.
// RUN: mlir-opt %t --one-shot-bufferize=bufferize-function-boundaries | FileCheck %s --check-prefix=COPIES
// COPIES: func.func private @conv_layer
// COPIES-NOT: memref.copy

// Each convolution multiplies by 2, three times in the loop and once after it.
// CHECK: 4.800000e+01

!x = tensor<1x4x8xf32>
!w = tensor<4x4x1xf32>
!half = tensor<1x4x4xf32>

func.func private @layers(%x: !x, %w: !w) -> !half {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %three = arith.constant 3 : index
  %y = scf.for %i = %zero to %three step %one iter_args(%now = %x) -> !x {
    %next = conv.forward %now, %w layouts [ncw, kcw, ncw] : (!x, !w) -> !x
    %kept = bufferization.materialize_in_destination %next in %now : (!x, !x) -> !x
    scf.yield %kept : !x
  }
  %odd = tensor.extract_slice %y[0, 0, 1] [1, 4, 4] [1, 1, 2] : !x to !half
  %last = conv.forward %odd, %w layouts [ncw, kcw, ncw] : (!half, !w) -> !half
  return %last : !half
}

func.func @main() -> f32 {
  %pixel = arith.constant 3.0 : f32
  %tap = arith.constant 0.5 : f32
  %0 = tensor.empty() : !x
  %1 = tensor.empty() : !w
  %x = linalg.fill ins(%pixel : f32) outs(%0 : !x) -> !x
  %w = linalg.fill ins(%tap : f32) outs(%1 : !w) -> !w
  %y = call @layers(%x, %w) : (!x, !w) -> !half
  %first = arith.constant 0 : index
  %last = arith.constant 3 : index
  %corner = tensor.extract %y[%first, %last, %last] : !half
  return %corner : f32
}
