# conv_link_portably(<target>): what is shipped then needs no more than glibc, libgcc_s and zlib.
#
# The objects are those of the development build. Linked against Debian 12's glibc they need 2.34,
# and against CONV_SYSROOT, that one's version.
set(CONV_SYSROOT "" CACHE PATH "The root of an older glibc to link releases against, or nothing")

add_library(ConvOlderGlibc OBJECT tools/OlderGlibc.c)
set_target_properties(ConvOlderGlibc PROPERTIES C_VISIBILITY_PRESET hidden)
conv_tidy(ConvOlderGlibc)

# The linker looks in this folder first, and finds the static libraries alone.
set(CONV_STATIC_LIBRARIES ${PROJECT_BINARY_DIR}/static)
file(MAKE_DIRECTORY ${CONV_STATIC_LIBRARIES})
foreach(name IN ITEMS libstdc++.a libzstd.a)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${name}
                  OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(IS_ABSOLUTE ${found})
    file(CREATE_LINK ${found} ${CONV_STATIC_LIBRARIES}/${name} SYMBOLIC)
  endif()
endforeach()

function(conv_link_portably target)
  if(CONV_SANITIZER)
    return()
  endif()
  target_link_options(${target} PRIVATE -L${CONV_STATIC_LIBRARIES} -Wl,--as-needed -Wl,--no-undefined
    LINKER:--wrap=__libc_single_threaded,--wrap=arc4random,--wrap=hypot,--wrap=mallinfo2
    # The tools are linked against the development library, and run with either.
    -Wl,--allow-shlib-undefined)
  # The static libgcc comes first, since an older libgcc_s cannot convert halves.
  target_link_libraries(${target} PRIVATE $<TARGET_OBJECTS:ConvOlderGlibc> -lgcc -lm -lpthread -ldl -lrt)
  add_dependencies(${target} ConvOlderGlibc)
  if(CONV_SYSROOT)
    target_link_options(${target} PRIVATE
      -B${CONV_SYSROOT}/usr/lib64 -L${CONV_SYSROOT}/usr/lib64 -Wl,--sysroot=${CONV_SYSROOT})
  endif()
endfunction()
