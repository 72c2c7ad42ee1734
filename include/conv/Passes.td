#ifndef CONV_PASSES_TD
#define CONV_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertLinalgToConvPass : Pass<"convert-linalg-to-conv"> {
  let summary = "Raise linalg's convolutions, named or generic, to conv ops";
  let description = [{
    Zero pads and transposes around an op are folded into it, and its initial value becomes an
    epilogue unless it is zero. Images that are spread among zeros make a transposed convolution,
    and such a filter a dilated one. Zero points are taken away in the epilogue. An op on memrefs
    becomes a `conv.call`. An op that is not understood stays, with a remark.
  }];
  let dependentDialects = [
    "::conv::ConvDialect", "::mlir::bufferization::BufferizationDialect",
    "::mlir::memref::MemRefDialect"];
}

def ConvertTosaToConvPass : Pass<"convert-tosa-to-conv"> {
  let summary = "Raise TOSA's conv2d, conv3d, depthwise_conv2d and transpose_conv2d to conv ops";
  let description = [{
    Zero pads and transposes around an op are folded into it, and its bias and zero points become an
    epilogue. The convolutions of consecutive slices of channels, concatenated, make one op with
    groups. An op that is not understood stays, with a remark.
  }];
  let dependentDialects = ["::conv::ConvDialect", "::mlir::linalg::LinalgDialect"];
}

def FuseEpiloguePass : Pass<"conv-fuse-epilogue"> {
  let summary = "Move the elementwise linalg and TOSA ops that follow a conv op into its epilogue";
  let description = [{
    Fusion ends at a value that has another user. Elementwise linalg ops that compute nothing but an
    operand of the epilogue move there too, unless their inputs are constants. The fused ops compute
    in f32, and round once. An op that names a solver is left alone.
  }];
  let dependentDialects = ["::mlir::linalg::LinalgDialect", "::mlir::scf::SCFDialect"];
}

def FuseNormsPass : Pass<"conv-fuse-norms", "::mlir::ModuleOp"> {
  let summary = "Raise the norms, pooling, upsampling and pads beside conv ops to maps and views";
  let description = [{
    In each block that has a conv op, elementwise linalg ops and sums of static shape become
    `conv.map`, and those of one tensor become one map. A sum that is divided by its count is a mean,
    and a mean of the squared distances from that is a variance. The concatenation of channels, the
    nearest upsampling and the pads before a conv op become one `conv.view`. Maps compute in f32.
  }];
  let options = [
    Option<"ifStandalone", "if-standalone", "bool", "false", "Do nothing unless only ops of the conv dialect would be left">,
  ];
  let dependentDialects = ["::conv::ConvDialect", "::mlir::arith::ArithDialect"];
}

def InferShapesPass : Pass<"conv-infer-shapes"> {
  let summary = "Replace dynamic result extents of conv ops by what their operands imply";
  let description = [{
    Other conv ops take the refined value as it is, and any other user gets a `tensor.cast`.
  }];
  let dependentDialects = ["::mlir::tensor::TensorDialect"];
}

def SelectAlgorithmPass : Pass<"conv-select-algorithm", "::mlir::ModuleOp"> {
  let summary = "Give each conv op the solver and config that the cost model expects to be fastest";
  let description = [{
    An op that already names a solver keeps it. The target is recorded on the module, for the
    passes that follow. Where extents or a call's strides are not known yet, the choice is left to
    run time, within the same options. Tensors that only conv ops make and use get their channels
    last, if that is expected to be faster.
  }];
  let options = [
    Option<"target", "target", "std::string", "", "cpu, sm_80, sm_90a, ...; by default the module's, or else cpu">,
    Option<"computeUnits", "compute-units", "int64_t", "0", "Multiprocessors or threads; 0 is the target's usual number">,
    Option<"maxAlloc", "max-alloc", "int64_t", "0", "The largest buffer in bytes; 0 is the target's usual size">,
    Option<"math", "math", "std::string", "", "strict (the default); relaxed, to admit TF32 and the less exact Winograd forms; local, to keep each output to its own window; or local,relaxed">,
    Option<"policy", "policy", "std::string", "\"auto\"", "auto for all solvers, or miopen for MIOpen's alone">,
    Option<"shapes", "shapes", "std::string", "\"exact\"", "exact, or any for kernels that take the batch and the image's extents as arguments">,
    Option<"solver", "solver", "std::string", "", "Use this solver">,
    Option<"algorithm", "algorithm", "std::string", "", "Use a solver of this algorithm">,
    Option<"config", "config", "std::string", "", "Use this point of the solver's tuning space">,
    Option<"workspaceLimit", "workspace-limit", "int64_t", "-1", "The most workspace in bytes; -1 is no limit">,
    Option<"switches", "switches", "std::string", "", "MIOpen's switches, as NAME=value with commas between">,
    Option<"kernelPath", "kernel-path", "std::string", "", "A folder of assembly kernels for AMD, to use instead of ours">,
    Option<"findDb", "find-db", "std::string", "", "A find-db folder, whose measurements overrule the cost model">,
    Option<"explain", "explain", "bool", "false", "Give each solver's verdict in a remark">,
  ];
  let dependentDialects = ["::conv::ConvDialect"];
}

def ConvertConvToLinalgPass : Pass<"convert-conv-to-linalg"> {
  let summary = "Replace conv ops by linalg.generic, for a host with its own code generation";
  let description = [{
    The ops in a `conv.call` are replaced too. A call on buffers leaves tensors to be bufferized.
  }];
  let dependentDialects = [
    "::mlir::bufferization::BufferizationDialect", "::mlir::linalg::LinalgDialect"];
}

def OutlinePass : Pass<"conv-outline"> {
  let summary = "Replace each conv op by a conv.call, which is in destination style";
  let dependentDialects = ["::mlir::func::FuncDialect", "::mlir::tensor::TensorDialect"];
}

def ConvertConvToRuntimePass : Pass<"convert-conv-to-runtime", "::mlir::ModuleOp"> {
  let summary = "Replace conv ops by calls of the runtime, and leave only upstream's dialects";
  let description = [{
    An op with static shapes is compiled now, and its executable goes into the module. Any other
    is compiled on the first use of each shape.
  }];
  let options = [
    Option<"unlessStandalone", "unless-standalone", "bool", "false", "Do nothing if the module holds conv ops of static shape alone">,
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::bufferization::BufferizationDialect",
    "::mlir::cf::ControlFlowDialect", "::mlir::func::FuncDialect", "::mlir::memref::MemRefDialect",
    "::mlir::LLVM::LLVMDialect", "::mlir::tensor::TensorDialect"];
}

def ConvertConvToGpuPass : Pass<"convert-conv-to-gpu", "::mlir::ModuleOp"> {
  let summary = "Replace conv ops by upstream's gpu.binary and gpu.launch_func, which need no runtime of ours";
  let description = [{
    Shapes must be static, and the module's target a GPU. Buffers must be packed and aligned, and in
    the device's memory, as must those of `memref.alloc`. A kernel that takes tensor maps has them
    made by calls of CUDA's driver.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::bufferization::BufferizationDialect",
    "::mlir::cf::ControlFlowDialect", "::mlir::func::FuncDialect", "::mlir::gpu::GPUDialect",
    "::mlir::LLVM::LLVMDialect", "::mlir::memref::MemRefDialect", "::mlir::NVVM::NVVMDialect",
    "::mlir::ROCDL::ROCDLDialect", "::mlir::tensor::TensorDialect", "::mlir::vector::VectorDialect"];
}

def ConvertConvToKernelPass : Pass<"convert-conv-to-kernel", "::mlir::ModuleOp"> {
  let summary = "Replace conv ops by the launches that their solvers plan, on buffers";
  let description = [{
    A function's results become further arguments, and one workspace argument comes last. A tensor
    between two ops lies in the workspace until its last use.
  }];
  let dependentDialects = [
    "::conv::kernel::KernelDialect", "::mlir::arith::ArithDialect", "::mlir::memref::MemRefDialect"];
}

def ConvertKernelToTargetPass : Pass<"convert-kernel-to-target", "::mlir::ModuleOp"> {
  let summary = "Generate code for each kernel op, and replace the op by a launch of it";
  let description = "Ops that differ only in their buffers share one kernel.";
  let options = [
    Option<"emit", "emit", "std::string", "\"binary\"", "Where to stop: ir, asm or binary">,
  ];
}

#endif // CONV_PASSES_TD
