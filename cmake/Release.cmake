# The `archive` target: build/conv-opt.tar.gz, which unpacks and runs anywhere, with no LLVM. Its
# library is linked from the development build's objects, so repacking compiles nothing.
conv_objects(objects)
add_library(convopt-release SHARED ${objects})
set(tree ${PROJECT_BINARY_DIR}/release/conv-opt)
set_target_properties(convopt-release PROPERTIES
  OUTPUT_NAME convopt LIBRARY_OUTPUT_DIRECTORY ${tree}/lib SKIP_BUILD_RPATH ON)

# The imported targets lead back to the shared LLVM, so the archives are named directly. The linker
# takes from them only what is used.
file(GLOB archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a ${LLVM_LIBRARY_DIR}/libPolly*.a)
target_link_libraries(convopt-release PRIVATE
  -Wl,--start-group ${CONV_LLD} ${archives} -Wl,--end-group ${CMAKE_DL_LIBS})
target_link_options(convopt-release PRIVATE -s -Wl,--no-undefined)
conv_export_c_api(convopt-release)

add_custom_target(archive
  COMMAND ${CMAKE_COMMAND} -E make_directory ${tree}/bin ${tree}/python/convopt
  COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:conv-driver> $<TARGET_FILE:conv-opt> $<TARGET_FILE:conv-run>
          $<TARGET_FILE:conv-fit> $<TARGET_FILE:conv-latency> ${tree}/bin
  COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:convopt-runtime> $<TARGET_FILE:convopt-xla> ${tree}/lib
  COMMAND ${CMAKE_COMMAND} -E copy_directory $<TARGET_FILE_DIR:hip-sim> ${tree}/lib/hip-sim
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${PROJECT_SOURCE_DIR}/python/convopt ${tree}/python/convopt
  COMMAND ${CMAKE_COMMAND} -E create_symlink ../../lib/libconvopt.so ${tree}/python/convopt/libconvopt.so
  COMMAND ${CMAKE_COMMAND} -E create_symlink ../../lib/libconvopt-xla.so ${tree}/python/convopt/libconvopt-xla.so
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${PROJECT_SOURCE_DIR}/include/conv-c ${tree}/include/conv-c
  COMMAND tar --use-compress-program=gzip\ -3 -C ${tree}/.. -cf ${PROJECT_BINARY_DIR}/conv-opt.tar.gz conv-opt
  DEPENDS convopt-release convopt-runtime convopt-xla conv-driver conv-fit conv-latency conv-opt conv-run hip-sim
  VERBATIM)
