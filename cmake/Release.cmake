# The `archive` target: build/conv-opt.tar.gz, which unpacks and runs anywhere, with no LLVM. Its
# library is linked from the development build's objects, so repacking compiles nothing.
conv_objects(objects)
add_library(convopt-release SHARED ${objects})
set_target_properties(convopt-release PROPERTIES
  OUTPUT_NAME convopt LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/release/conv-opt/lib SKIP_BUILD_RPATH ON)

# The imported targets lead back to the shared LLVM, so the archives are named directly. The linker
# takes from them only what is used.
file(GLOB archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a ${LLVM_LIBRARY_DIR}/libPolly*.a)
target_link_libraries(convopt-release PRIVATE
  -Wl,--start-group ${CONV_LLD} ${archives} -Wl,--end-group ${CMAKE_DL_LIBS})
target_link_options(convopt-release PRIVATE -s -Wl,--no-undefined)
conv_export_c_api(convopt-release)

include(cmake/Portable.cmake)
conv_export_c_api(conv-latency)
set(CONV_TOOLS conv-driver conv-fit conv-latency conv-opt conv-run)
set(shipped convopt-release convopt-runtime convopt-xla hip-sim ${CONV_TOOLS})
foreach(target IN LISTS shipped)
  conv_link_portably(${target})
endforeach()
# It changes only if the C API breaks.
set_target_properties(convopt convopt-release convopt-runtime PROPERTIES SOVERSION 0)
# The C++ API is kept within a minor release.
set_target_properties(convopt-mlir PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

add_custom_target(shipped DEPENDS ${shipped})

set(packed ${PROJECT_BINARY_DIR}/archive)
add_custom_target(archive
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${packed}
  COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --component Archive --prefix ${packed}/conv-opt
  COMMAND tar --use-compress-program=gzip\ -3 -C ${packed} -cf ${PROJECT_BINARY_DIR}/conv-opt.tar.gz conv-opt
  DEPENDS shipped
  VERBATIM)
