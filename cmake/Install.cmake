# What `cmake --install` puts in place, and what a wheel holds. Only public headers are installed.
if(SKBUILD)
  install(TARGETS convopt-release convopt-xla DESTINATION convopt)
  install(TARGETS hip-sim DESTINATION convopt/hip-sim)
  return()
endif()

set_target_properties(convopt-release PROPERTIES EXPORT_NAME convopt)
set_target_properties(convopt-runtime PROPERTIES EXPORT_NAME runtime)
set_target_properties(convopt-mlir PROPERTIES EXPORT_NAME mlir INSTALL_RPATH ${LLVM_LIBRARY_DIR})
target_compile_features(convopt-mlir INTERFACE cxx_std_20)
target_include_directories(convopt-mlir SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})

install(TARGETS conv-driver conv-opt conv-run DESTINATION bin)
install(TARGETS convopt-release convopt-runtime EXPORT ConvOpt DESTINATION lib INCLUDES DESTINATION include)
install(TARGETS convopt-mlir EXPORT ConvOptMlir DESTINATION lib INCLUDES DESTINATION include)
install(TARGETS convopt-xla DESTINATION lib)
install(TARGETS hip-sim DESTINATION lib/hip-sim)
install(DIRECTORY include/conv-c DESTINATION include)
foreach(header IN ITEMS Passes.h Dialect/Conv/ConvOps.h Dialect/Conv/Hosting.h Problem/Arithmetic.h
                        Problem/Convolution.h Problem/ElementType.h Problem/Problem.h Problem/Tensor.h)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES include/conv/${header} DESTINATION include/conv/${folder})
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/include/conv DESTINATION include
        FILES_MATCHING PATTERN "*.h.inc" PATTERN Kernel EXCLUDE PATTERN CMakeFiles EXCLUDE)
install(DIRECTORY python/convopt DESTINATION python PATTERN __pycache__ EXCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/python/convopt/libconvopt.so
              ${PROJECT_BINARY_DIR}/python/convopt/libconvopt-xla.so DESTINATION python/convopt)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(ConvOptConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
configure_file(cmake/ConvOptConfig.cmake.in ConvOptConfig.cmake @ONLY)
set(package lib/cmake/ConvOpt)
install(FILES ${PROJECT_BINARY_DIR}/ConvOptConfig.cmake ${PROJECT_BINARY_DIR}/ConvOptConfigVersion.cmake
        DESTINATION ${package})
install(EXPORT ConvOpt NAMESPACE ConvOpt:: FILE Libraries.cmake DESTINATION ${package})
install(EXPORT ConvOptMlir NAMESPACE ConvOpt:: FILE Mlir.cmake DESTINATION ${package})
