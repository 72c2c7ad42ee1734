# What is installed. Only public headers are.
#
#   Archive  the tools, the C libraries and the Python module, which need no LLVM
#   Mlir     the C++ library, for hosts that link the shared MLIR
#   Wheel    what a wheel holds beside the Python sources; `cmake --install` leaves it out
set_target_properties(convopt-release PROPERTIES EXPORT_NAME convopt)
set_target_properties(convopt-runtime PROPERTIES EXPORT_NAME runtime)
set_target_properties(convopt-mlir PROPERTIES EXPORT_NAME mlir INSTALL_RPATH ${LLVM_LIBRARY_DIR})
target_compile_features(convopt-mlir INTERFACE cxx_std_20)
target_include_directories(convopt-mlir SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})

include(CMakePackageConfigHelpers)
write_basic_package_version_file(ConvOptConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
configure_file(cmake/ConvOptConfig.cmake.in ConvOptConfig.cmake @ONLY)

# conv_install_c_api(<export> <folder of libraries> <folder of headers> <option of install>...)
function(conv_install_c_api export libraries headers)
  # A wheel can hold no links.
  if(Wheel IN_LIST ARGN)
    set(links NAMELINK_SKIP)
  endif()
  install(TARGETS convopt-release convopt-runtime EXPORT ${export}
          LIBRARY DESTINATION ${libraries} ${ARGN} ${links} INCLUDES DESTINATION ${headers})
  install(TARGETS convopt-xla DESTINATION ${libraries} ${ARGN})
  install(TARGETS hip-sim DESTINATION ${libraries}/hip-sim ${ARGN})
  install(DIRECTORY include/conv-c DESTINATION ${headers} ${ARGN})
  set(package ${libraries}/cmake/ConvOpt)
  install(FILES ${PROJECT_BINARY_DIR}/ConvOptConfig.cmake ${PROJECT_BINARY_DIR}/ConvOptConfigVersion.cmake
          DESTINATION ${package} ${ARGN})
  install(EXPORT ${export} NAMESPACE ConvOpt:: FILE Libraries.cmake DESTINATION ${package} ${ARGN})
endfunction()

conv_install_c_api(ConvOptWheel convopt convopt/include COMPONENT Wheel EXCLUDE_FROM_ALL)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME Archive)
conv_install_c_api(ConvOpt lib include)
install(TARGETS ${CONV_TOOLS} DESTINATION bin)
install(DIRECTORY python/convopt DESTINATION python PATTERN __pycache__ EXCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/python/convopt/libconvopt.so.0
              ${PROJECT_BINARY_DIR}/python/convopt/libconvopt-xla.so DESTINATION python/convopt)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME Mlir)
install(TARGETS convopt-mlir EXPORT ConvOptMlir DESTINATION lib INCLUDES DESTINATION include)
foreach(header IN ITEMS Passes.h Dialect/Conv/ConvOps.h Dialect/Conv/Hosting.h Problem/Arithmetic.h
                        Problem/Convolution.h Problem/ElementType.h Problem/Problem.h Problem/Tensor.h)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES include/conv/${header} DESTINATION include/conv/${folder})
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/include/conv DESTINATION include
        FILES_MATCHING PATTERN "*.h.inc" PATTERN Kernel EXCLUDE PATTERN CMakeFiles EXCLUDE)
install(EXPORT ConvOptMlir NAMESPACE ConvOpt:: FILE Mlir.cmake DESTINATION lib/cmake/ConvOpt)
