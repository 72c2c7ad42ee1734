# The `tidy` target. A file is linted again only when its object file has been rebuilt.
find_program(CLANG_TIDY NAMES clang-tidy-22 clang-tidy)
add_custom_target(tidy)

function(conv_tidy target)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "[.]c(pp)?$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source FILENAME name)
    string(MD5 key ${source})
    set(stamp ${CMAKE_CURRENT_BINARY_DIR}/${name}.${key}.tidy)
    add_custom_command(OUTPUT ${stamp}
      COMMAND ${CLANG_TIDY} --quiet -p ${PROJECT_BINARY_DIR} ${source}
      COMMAND ${CMAKE_COMMAND} -E touch ${stamp}
      DEPENDS "$<FILTER:$<TARGET_OBJECTS:${target}>,INCLUDE,/${name}>" ${PROJECT_SOURCE_DIR}/.clang-tidy
      COMMENT "Linting ${name}"
      VERBATIM)
    list(APPEND stamps ${stamp})
  endforeach()
  add_custom_target(tidy-${target} DEPENDS ${stamps})
  add_dependencies(tidy tidy-${target})
endfunction()
