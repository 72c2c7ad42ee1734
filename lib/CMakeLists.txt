# A folder depends only on those above it. Those without MLIR use no LLVM.
conv_library(ConvProblem Problem)
conv_library(ConvRuntime Runtime)
conv_library(ConvPlan Plan)
conv_library(ConvSchedule Schedule)
conv_library(ConvSolvers Solvers)
conv_library(ConvDatabase Database)
conv_library(ConvTrial Trial)
conv_library(ConvDialects MLIR Dialect)
conv_library(ConvConversion MLIR Conversion)
conv_library(ConvCodeGen MLIR CodeGen)
conv_library(ConvJIT MLIR JIT)
conv_library(ConvRuntimeCAPI CAPI/Runtime)
conv_library(ConvCAPI CAPI/Compiler)

# Loads and runs saved executables, with no LLVM.
add_library(convopt-runtime SHARED)
target_link_libraries(convopt-runtime PRIVATE ConvProblem ConvRuntime ConvRuntimeCAPI ${CMAKE_DL_LIBS})
conv_export_c_api(convopt-runtime)
