#ifndef CONV_PASSES_TD
#define CONV_PASSES_TD

include "mlir/Pass/PassBase.td"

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
    passes that follow.
  }];
  let options = [
    Option<"target", "target", "std::string", "", "cpu, sm_80, sm_90a, ...; by default the module's, or else cpu">,
    Option<"computeUnits", "compute-units", "int64_t", "0", "Multiprocessors or threads; 0 is the target's usual number">,
    Option<"maxAlloc", "max-alloc", "int64_t", "0", "The largest buffer in bytes; 0 is the target's usual size">,
    Option<"math", "math", "std::string", "", "strict (the default), or relaxed to admit TF32 and the less exact Winograd forms">,
    Option<"policy", "policy", "std::string", "\"auto\"", "auto for all solvers, or miopen for MIOpen's alone">,
    Option<"solver", "solver", "std::string", "", "Use this solver">,
    Option<"algorithm", "algorithm", "std::string", "", "Use a solver of this algorithm">,
    Option<"config", "config", "std::string", "", "Use this point of the solver's tuning space">,
    Option<"workspaceLimit", "workspace-limit", "int64_t", "-1", "The most workspace in bytes; -1 is no limit">,
    Option<"switches", "switches", "std::string", "", "MIOpen's switches, as NAME=value with commas between">,
    Option<"findDb", "find-db", "std::string", "", "A find-db folder, whose measurements overrule the cost model">,
    Option<"explain", "explain", "bool", "false", "Give each solver's verdict in a remark">,
  ];
  let dependentDialects = ["::conv::ConvDialect"];
}

def ConvertConvToKernelPass : Pass<"convert-conv-to-kernel", "::mlir::ModuleOp"> {
  let summary = "Replace conv ops by the launches that their solvers plan, on buffers";
  let description = [{
    A function's results become further arguments, and one workspace argument comes last.
  }];
  let dependentDialects = ["::conv::kernel::KernelDialect", "::mlir::arith::ArithDialect"];
}

def ConvertKernelToTargetPass : Pass<"convert-kernel-to-target", "::mlir::ModuleOp"> {
  let summary = "Generate code for each kernel op, and replace the op by a launch of it";
  let options = [
    Option<"emit", "emit", "std::string", "\"binary\"", "Where to stop: ir, asm or binary">,
  ];
}

#endif // CONV_PASSES_TD
