# CONV_LLD: lld as a library, which links AMD's code objects in process.
#
# On each link lld would reset every LLVM option of the process, ours and a host compiler's, and
# register every back end, which would make the release half as large again. It needs neither
# without LTO, so in our copy of it those calls go to a function that does nothing.
find_library(CONV_LLD_ELF lldELF HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
find_library(CONV_LLD_COMMON lldCommon HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
execute_process(COMMAND ${LLVM_TOOLS_BINARY_DIR}/llvm-nm --undefined-only ${CONV_LLD_ELF}
                OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "(LLVMInitialize|_ZN4llvm2cl[0-9]+(ResetAllOption|ParseCommandLine))[A-Za-z0-9_]*"
       skipped "${symbols}")
list(REMOVE_DUPLICATES skipped)
list(TRANSFORM skipped REPLACE ".+" "--redefine-sym=\\0=skippedByLld")
set(contained ${PROJECT_BINARY_DIR}/liblldContained.a)
execute_process(COMMAND ${LLVM_TOOLS_BINARY_DIR}/llvm-objcopy ${skipped} ${CONV_LLD_ELF} ${contained}
                COMMAND_ERROR_IS_FATAL ANY)
set(CONV_LLD ${contained} ${CONV_LLD_COMMON} z zstd)
