# A stand-in for libamdhip64. It holds an LLVM of its own, hidden, as the release library does.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(hip-sim SHARED ${sources})
set_target_properties(hip-sim PROPERTIES PREFIX "" OUTPUT_NAME libamdhip64 SUFFIX .so.7 SKIP_BUILD_RPATH ON
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/hip-sim)
# v_mad_f32 rounds its product, and the host's compiler must not fuse it. Without FMA and F16C, each
# lane of a wave would be a call. A register is read as any type.
target_compile_options(hip-sim PRIVATE -ffp-contract=off -fno-math-errno -fno-strict-aliasing -march=x86-64-v3)
file(GLOB archives ${LLVM_LIBRARY_DIR}/libLLVM*.a)
target_link_libraries(hip-sim PRIVATE ConvProblem -Wl,--start-group ${archives} -Wl,--end-group z zstd)
target_link_options(hip-sim PRIVATE -s -Wl,--gc-sections -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
conv_one_unit(hip-sim)
