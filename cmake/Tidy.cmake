# The `tidy` target. A file is linted again only when it, or its object file, has changed.
find_program(CLANG_TIDY NAMES clang-tidy-22 clang-tidy)
add_custom_target(tidy)
# clang-tidy looks for its settings above the file that it is given, and units are written here.
configure_file(.clang-tidy .clang-tidy COPYONLY)
configure_file(test/.clang-tidy test/.clang-tidy COPYONLY)

# conv_lint(<list of stamps> <source> <dependency> <option of clang-tidy>...)
function(conv_lint stamps source dependency)
  string(MD5 key ${source})
  set(stamp ${CMAKE_CURRENT_BINARY_DIR}/${key}.tidy)
  file(RELATIVE_PATH shown ${PROJECT_SOURCE_DIR} ${source})
  add_custom_command(OUTPUT ${stamp}
    COMMAND ${CLANG_TIDY} --quiet -p ${PROJECT_BINARY_DIR} ${source} ${ARGN}
    COMMAND ${CMAKE_COMMAND} -E touch ${stamp}
    DEPENDS ${dependency} ${PROJECT_SOURCE_DIR}/.clang-tidy
    COMMENT "Linting ${shown}"
    COMMAND_EXPAND_LISTS
    VERBATIM)
  set(${stamps} ${${stamps}} ${stamp} PARENT_SCOPE)
endfunction()

# conv_tidy(<target>): lints each source.
function(conv_tidy target)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "[.]c(pp)?$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source FILENAME name)
    conv_lint(done ${source} "$<FILTER:$<TARGET_OBJECTS:${target}>,INCLUDE,/${name}>")
  endforeach()
  add_custom_target(tidy-${target} DEPENDS ${done})
  add_dependencies(tidy tidy-${target})
endfunction()

# conv_tidy_unit(<target>): lints the unit that includes all its sources. Three checks pass over
# included files, so a source that holds what they look at is given to them by itself.
function(conv_tidy_unit target)
  set(unit ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/Unity/unity_0_cxx.cxx)
  conv_lint(done ${unit} $<TARGET_OBJECTS:${target}>)
  get_target_property(sources ${target} SOURCES)
  # The compilation database holds the unit alone.
  set(folders "$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>")
  set(macros "NDEBUG$<SEMICOLON>$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>")
  set(flags -std=c++20 "-I$<JOIN:${folders},$<SEMICOLON>-I>" "-D$<JOIN:${macros},$<SEMICOLON>-D>")
  foreach(source IN LISTS sources)
    file(STRINGS ${source} found REGEX "^ *(using [a-zA-Z_]*::|namespace [a-zA-Z_]+ =|#if)")
    if(found)
      conv_lint(done ${source} ${source}
        --checks=-*,misc-unused-using-decls,misc-unused-alias-decls,readability-redundant-preprocessor
        -- -w ${flags})
    endif()
  endforeach()
  add_custom_target(tidy-${target} DEPENDS ${done})
  add_dependencies(tidy-${target} ${target})
  add_dependencies(tidy tidy-${target})
endfunction()
