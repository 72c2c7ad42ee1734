# How the project's libraries and generated files are declared.
list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

include_directories(${PROJECT_SOURCE_DIR}/include)
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/include ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
# libstdc++ 12's stable_sort trips its own deprecation warning.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-deprecated-declarations
                    -ffunction-sections -fdata-sections)

set(CONV_SANITIZER "" CACHE STRING "address (with UBSan and the fuzzers) or thread; needs clang")
if(CONV_SANITIZER)
  # UBSan's check of function types reads before a function, and generated kernels start a mapping.
  set(flags_address -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize=function -fno-sanitize-recover=all)
  set(flags_thread -fsanitize=thread)
  add_compile_options(${flags_${CONV_SANITIZER}} -DCONV_SANITIZED)
  add_link_options(${flags_${CONV_SANITIZER}})
endif()


# The kernel cache is keyed by the build id.
add_link_options(-Wl,--build-id)
# Threads outlive the calls that start them, so dlclose must leave their code in place.
add_link_options(-Wl,-z,nodelete)

# conv_export_c_api(<target>): the library shows the C API alone, and holds only what that needs.
function(conv_export_c_api target)
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
  set_property(TARGET ${target} PROPERTY LINK_DEPENDS ${exports})
  target_link_options(${target} PRIVATE -Wl,--gc-sections -Wl,--version-script=${exports})
endfunction()

# conv_one_unit(<target>): compiles and lints its sources as one, since parsing headers takes
# several times as long as the rest. Their static names must differ.
function(conv_one_unit target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
    UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
  conv_tidy_unit(${target})
endfunction()

# conv_library(<name> [MLIR] <folder>...): the object of every source in the folders. Both the
# development library and the release library are linked from the same objects.
function(conv_library name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG MLIR "" "")
  list(TRANSFORM ARG_UNPARSED_ARGUMENTS APPEND "/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  add_library(${name} OBJECT ${sources})
  set_property(GLOBAL APPEND PROPERTY CONV_OBJECTS $<TARGET_OBJECTS:${name}>)
  conv_one_unit(${name})
  if(ARG_MLIR)
    add_dependencies(${name} ConvGenerated)
  endif()
endfunction()

# conv_dialect(<folder> <file stem> <dialect>): everything that TableGen writes for a dialect.
macro(conv_dialect folder stem dialect)
  set(LLVM_TARGET_DEFINITIONS ${folder}/${stem}.td)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  foreach(half IN ITEMS "h;decls" "cpp;defs")
    list(GET half 0 suffix)
    list(GET half 1 kind)
    mlir_tablegen(${folder}/${stem}.${suffix}.inc -gen-op-${kind})
    mlir_tablegen(${folder}/${stem}Dialect.${suffix}.inc -gen-dialect-${kind} -dialect=${dialect})
    mlir_tablegen(${folder}/${stem}Attrs.${suffix}.inc -gen-attrdef-${kind} -attrdefs-dialect=${dialect})
    mlir_tablegen(${folder}/${stem}Types.${suffix}.inc -gen-typedef-${kind} -typedefs-dialect=${dialect})
    mlir_tablegen(${folder}/${stem}Interfaces.${suffix}.inc -gen-op-interface-${kind})
  endforeach()
endmacro()

# conv_objects(<variable>): all that a whole library is linked from.
function(conv_objects variable)
  get_property(objects GLOBAL PROPERTY CONV_OBJECTS)
  get_property(kernels GLOBAL PROPERTY CONV_KERNELS)
  set_source_files_properties(${kernels} PROPERTIES GENERATED ON EXTERNAL_OBJECT ON)
  set(${variable} ${objects} ${kernels} PARENT_SCOPE)
endfunction()
