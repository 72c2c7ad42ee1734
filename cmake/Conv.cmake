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

# conv_library(<name> [MLIR] <folder>...): the objects of every source in the folders. Both the
# development library and the release library are linked from the same objects.
function(conv_library name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG MLIR "" "")
  list(TRANSFORM ARG_UNPARSED_ARGUMENTS APPEND "/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  add_library(${name} OBJECT ${sources})
  set_property(GLOBAL APPEND PROPERTY CONV_OBJECTS $<TARGET_OBJECTS:${name}>)
  conv_tidy(${name})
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
