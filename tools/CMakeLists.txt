include_directories(${CMAKE_CURRENT_SOURCE_DIR})
conv_library(ConvTools MLIR common conv-driver conv-opt conv-run)
conv_library(ConvFit conv-fit)

conv_objects(objects)
add_library(convopt SHARED ${objects})
# The shared MLIR leaves the execution engine out.
set(shared_mlir $<TARGET_FILE:MLIRExecutionEngine> ${CONV_LLD} MLIR LLVM ${CMAKE_DL_LIBS})
target_link_libraries(convopt PRIVATE ${shared_mlir})

# The C++ library for hosts that link the shared MLIR. It is the plugin for mlir-opt too.
add_library(convopt-mlir SHARED conv-plugin/Plugin.cpp ${objects})
target_compile_definitions(convopt-mlir PRIVATE CONV_VERSION="${PROJECT_VERSION}")
target_link_libraries(convopt-mlir PRIVATE ${shared_mlir} INTERFACE MLIR LLVM)
add_dependencies(convopt-mlir ConvGenerated)
conv_tidy(convopt-mlir)

add_subdirectory(hip-sim)

function(conv_tool name entry)
  add_executable(${name} Stub.c)
  target_compile_definitions(${name} PRIVATE CONV_TOOL_MAIN=${entry})
  target_link_libraries(${name} PRIVATE convopt)
  # Relative, so that the same stubs serve in the release archive.
  set_target_properties(${name} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../lib")
endfunction()

conv_tool(conv-driver convDriverMain)
conv_tool(conv-fit convFitMain)
conv_tool(conv-opt convOptMain)
conv_tool(conv-run convRunMain)
conv_tidy(conv-opt)
