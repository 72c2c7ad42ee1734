conv_dialect(Dialect/Conv ConvOps conv)
conv_dialect(Dialect/Kernel KernelOps kernel)

set(LLVM_TARGET_DEFINITIONS Passes.td)
mlir_tablegen(Passes.h.inc -gen-pass-decls -name Each)

add_public_tablegen_target(ConvGenerated)
