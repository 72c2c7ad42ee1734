// What the kernels share: the differences between GFX8 and GFX9, and the end of a kernel's file.

// pointer += a * b, for signed 32-bit a and b. At most one of them is a scalar register.
.macro advance pointer, a, b=1, from
  .ifb \from
    v_mad_i64_i32 v[\pointer:\pointer+1], vcc, \a, \b, v[\pointer:\pointer+1]
  .else
    v_mad_i64_i32 v[\pointer:\pointer+1], vcc, \a, \b, v[\from:\from+1]
  .endif
.endm

.macro set_pointer pointer, scalar
  v_mov_b32 v[\pointer], s[\scalar]
  v_mov_b32 v[\pointer+1], s[\scalar+1]
.endm

// `op` is add, sub or subrev. GFX8 has no form that leaves vcc alone.
.macro integer op, result, a, b
  .if .amdgcn.gfx_generation_number == 8
    v_\op\()_u32 \result, vcc, \a, \b
  .else
    v_\op\()_u32 \result, \a, \b
  .endif
.endm

// `op` is an access such as load_dword.
.macro memory op, first, second
  .if .amdgcn.gfx_generation_number == 8
    flat_\op \first, \second
  .else
    global_\op \first, \second, off
  .endif
.endm

.macro begin_kernel name
  .text
  .globl \name
  .type \name, @function
  .p2align 8
\name:
.endm

// The arguments are one block. s[0:1] points to it, s2 to s4 number the workgroup, and v0 and v1
// the work-item.
.macro end_kernel name, argument_bytes, lds_bytes, vgprs, sgprs
  s_endpgm
  .size \name, . - \name
  .rodata
  .p2align 6
  .amdhsa_kernel \name
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_system_sgpr_workgroup_id_y 1
    .amdhsa_system_sgpr_workgroup_id_z 1
    .amdhsa_system_vgpr_workitem_id 1
    .amdhsa_kernarg_size \argument_bytes
    .amdhsa_group_segment_fixed_size \lds_bytes
    .amdhsa_next_free_vgpr \vgprs
    .amdhsa_next_free_sgpr \sgprs
    .amdhsa_reserve_flat_scratch 0
  .end_amdhsa_kernel
  .amdgpu_metadata
---
amdhsa.version: [1, 1]
amdhsa.kernels:
  - .name: \name
    .symbol: \name\().kd
    .args: [{.offset: 0, .size: \argument_bytes, .value_kind: by_value}]
    .kernarg_segment_size: \argument_bytes
    .kernarg_segment_align: 8
    .group_segment_fixed_size: \lds_bytes
    .private_segment_fixed_size: 0
    .max_flat_workgroup_size: 512
    .wavefront_size: 64
    .vgpr_count: \vgprs
    .sgpr_count: \sgprs
...
  .end_amdgpu_metadata
.endm
