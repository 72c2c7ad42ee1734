# Assembles each variant for each chip, and writes the table of them that the library embeds. A
# variant goes by the name of the file of MIOpen's that it stands in for.
find_program(CONV_ASSEMBLER llvm-mc HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
file(GLOB includes CONFIGURE_DEPENDS *.inc)

macro(assemble name source chips)
  foreach(chip IN ITEMS ${chips})
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${chip}-${name}.o)
    # GFX8 cannot replay a page fault, and so has no such feature to turn off.
    string(REGEX REPLACE "gfx8.*" "" features ${chip})
    string(REGEX REPLACE "gfx9.*" "-mattr=-xnack" features "${features}")
    add_custom_command(OUTPUT ${object}
      COMMAND ${CONV_ASSEMBLER} -triple amdgcn-amd-amdhsa -mcpu=${chip} ${features} -filetype=obj
              --amdhsa-code-object-version=4 ${ARGN} -I ${CMAKE_CURRENT_SOURCE_DIR}
              ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${object}
      DEPENDS ${source} ${includes}
      VERBATIM)
    list(APPEND objects ${object})
    string(APPEND table "KERNEL \"${chip}/${name}.s\", \"${object}\"\n")
  endforeach()
endmacro()

macro(winograd name chips argument_bytes element_bytes form)
  assemble(${name} winograd.s "${chips}" -defsym ARGUMENT_BYTES=${argument_bytes}
           -defsym ELEMENT_BYTES=${element_bytes} -defsym FORM=${form})
endmacro()

set(gfx9 gfx900 gfx906 gfx908)
assemble(conv7x7c3h224w224k64u2v2p3q3f1 stem.s "gfx802;gfx803;gfx904;${gfx9}")
winograd(conv_3x3_wheel_alpha_v3_0b gfx803 64 4 0)
winograd(conv_3x3_wheel_alpha_v7_0_3b "${gfx9}" 64 4 0)
winograd(Conv_Winograd_v16_5_0_stride1 "${gfx9}" 124 4 0)
set(forms 0 1 2)
set(f32_suffixes "" _stride_2_dec _stride_2_dil)
set(f16_suffixes 1 2_dec 2_dil)
foreach(form f32 f16 IN ZIP_LISTS forms f32_suffixes f16_suffixes)
  winograd(conv_3x3_wheel_alpha_v9_0_15${f32} "gfx803;${gfx9}" 88 4 ${form})
  winograd(conv_3x3_wheel_alpha_v9_2_7${f32} gfx803 100 4 ${form})
  foreach(version IN ITEMS v13_3_12 v14_3_3)
    winograd(Conv_Winograd_${version}_fp16dot_stride${f16} "gfx906;gfx908" 88 2 ${form})
  endforeach()
endforeach()

# Each entry is its name with a zero byte, a 32-bit length, and the object. An empty name ends them.
file(CONFIGURE OUTPUT Table.s CONTENT [[
.macro KERNEL name, object
  .asciz "\name"
  .long 2f - 1f
1:.incbin "\object"
2:
.endm
.section .note.GNU-stack, "", @progbits
.section .rodata
.globl embeddedKernels
.hidden embeddedKernels
embeddedKernels:
@table@.byte 0
]] @ONLY)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/Table.o)
add_custom_command(OUTPUT ${embedded}
  COMMAND ${CONV_ASSEMBLER} -filetype=obj Table.s -o ${embedded}
  DEPENDS ${objects} ${CMAKE_CURRENT_BINARY_DIR}/Table.s
  VERBATIM)
add_custom_target(ConvKernels DEPENDS ${embedded})
set_property(GLOBAL PROPERTY CONV_KERNELS ${embedded})
