// How winograd.s loads and stores tiles. Pointers have 64 bits in each lane, since the tiles of a wave
// may lie in images that are gigabytes apart. An element outside a tensor is masked out of EXEC.

// Moves tile_start to the tile's first element along one axis, which is at tile * `scale` + s[u0],
// and finds the lanes in which each of `count` elements, `step` apart, is inside.
.macro aim_along tile, scale, step, count, extent, bytes, masks
  v_mad_i32_i24 v[t0], v[\tile], \scale, s[u0]
  advance tile_start, v[t0], \bytes
  at = 0
  .rept \count
    v_cmp_gt_u32 vcc, s[\extent], v[t0]
    s_and_b64 s[\masks+2*at:\masks+2*at+1], vcc, s[tile_mask:tile_mask+1]
    integer add, v[t0], \step, v[t0]
    at = at + 1
  .endr
.endm

// Leaves in s[u0] the index of the data that the part's first tap meets for output zero.
.macro find_shift tap, phase, pad
  s_add_u32 s[u0], s[\tap], s[\phase]
  s_sub_u32 s[u0], s[u0], s[\pad]
  s_ashr_i32 s[u0], s[u0], RESULT_STEP - 1
.endm

// Adds the part's first tap along one axis to part_offset. s[u1] is the bytes between taps.
.macro aim_at_taps tap, extent, reverse, step
  s_sub_u32 s[u0], s[\extent], s[\tap]
  s_sub_u32 s[u0], s[u0], 1
  s_bitcmp1_b32 s[flags], \reverse
  s_cselect_b32 s[u0], s[u0], s[\tap]
  s_cselect_b32 s[\step], -TAP_STEP, TAP_STEP
  s_mul_i32 s[\step], s[\step], s[u1]
  s_mul_i32 s[u0], s[u0], s[u1]
  s_add_u32 s[part_offset], s[part_offset], s[u0]
.endm

.macro aim_at_part
  set_pointer tile_start, data
  advance tile_start, v[image], s[data_n]
  s_mul_i32 s[u1], s[w], ELEMENT_BYTES
  find_shift tap_h, phase_h, pad_h
  aim_along tile_h, (OUTPUTS*DATA_STEP), DATA_STEP, 4, h, s[u1], row_masks
  find_shift tap_w, phase_w, pad_w
  aim_along tile_w, (OUTPUTS*DATA_STEP), DATA_STEP, 4, w, ELEMENT_BYTES, column_masks

  s_mov_b32 s[part_offset], 0
  s_mul_i32 s[u1], s[s], ELEMENT_BYTES
  aim_at_taps tap_h, r, REVERSE_ROWS, tap_row_step
  s_mov_b32 s[u1], ELEMENT_BYTES
  aim_at_taps tap_w, s, REVERSE_COLUMNS, tap_column_step
.endm

.macro aim_at_result
  set_pointer tile_start, result
  advance tile_start, v[image], s[result_n]
  s_mul_i32 s[u1], s[out_w], ELEMENT_BYTES
  s_mov_b32 s[u0], s[phase_h]
  aim_along tile_h, (OUTPUTS*RESULT_STEP), RESULT_STEP, OUTPUTS, out_h, s[u1], row_masks
  s_mov_b32 s[u0], s[phase_w]
  aim_along tile_w, (OUTPUTS*RESULT_STEP), RESULT_STEP, OUTPUTS, out_w, ELEMENT_BYTES, column_masks
.endm

.macro enter_tile
  s_and_b64 exec, s[row_masks+2*row:row_masks+2*row+1], s[column_masks+2*column:column_masks+2*column+1]
.endm

.macro enter_part
  s_add_u32 s[u0], s[tap_h], row * TAP_STEP
  s_cmp_lt_u32 s[u0], s[r]
  s_cselect_b32 s[u1], s[s], 0
  s_add_u32 s[u0], s[tap_w], column * TAP_STEP
  s_cmp_lt_u32 s[u0], s[u1]
  s_cselect_b64 exec, -1, 0
.endm

// Runs `access` at the cursor for each register of a square, in the lanes that `enter` enables.
// s[to_next_row] holds the bytes from a row's last element to the next row's first.
.macro for_square first, side, column_step, enter, access
  row = 0
  .rept \side
    column = 0
    .rept \side
      \enter
      \access (\first+row*\side+column)
      s_mov_b64 exec, -1
      column = column + 1
      .if column < \side
        advance cursor, \column_step
      .elseif row + 1 < \side
        advance cursor, s[to_next_row]
      .endif
    .endr
    row = row + 1
  .endr
.endm

.macro find_row_step width, side, step
  s_sub_u32 s[to_next_row], s[\width], \side - 1
  s_mul_i32 s[to_next_row], s[to_next_row], \step * ELEMENT_BYTES
.endm

.macro load_element register
  .if ELEMENT_BYTES == 2
    memory load_ushort, v[\register], v[cursor:cursor+1]
  .else
    memory load_dword, v[\register], v[cursor:cursor+1]
  .endif
.endm

.macro widen first, count
  register = \first
  .rept \count * (4 - ELEMENT_BYTES) / 2
    v_cvt_f32_f16 v[register], v[register]
    register = register + 1
  .endr
.endm

// A wave past the last channel keeps zeros.
.macro load_step
  clear points, 16
  clear taps, (TAPS*TAPS)
  s_add_u32 s[u0], s[first_channel], s[wave]
  s_cmp_lt_u32 s[u0], s[c]
  s_cbranch_scc0 .Lloaded\@
  v_mov_b32 v[t0], s[u0]
  advance cursor, v[t0], s[data_c], tile_start
  find_row_step w, 4, DATA_STEP
  for_square points, 4, (DATA_STEP*ELEMENT_BYTES), enter_tile, load_element

  advance cursor, v[t0], s[filter_c], filter_start
  advance cursor, s[part_offset]
  s_mul_i32 s[to_next_row], s[tap_column_step], 1 - TAPS
  s_add_u32 s[to_next_row], s[to_next_row], s[tap_row_step]
  for_square taps, TAPS, s[tap_column_step], enter_part, load_element
.Lloaded\@:
.endm

// s[u0] holds the bias, and s[u1] the factor of a negative value.
.macro store_element register
  .if ARGUMENT_BYTES == 100
    v_add_f32 v[\register], s[u0], v[\register]
    v_mul_f32 v[t0], s[u1], v[\register]
    v_cmp_lt_f32 vcc, 0, v[\register]
    v_cndmask_b32 v[\register], v[t0], v[\register], vcc
  .endif
  .if ELEMENT_BYTES == 2
    v_cvt_f16_f32 v[\register], v[\register]
    memory store_short, v[cursor:cursor+1], v[\register]
  .else
    memory store_dword, v[cursor:cursor+1], v[\register]
  .endif
.endm

.macro store_tile
  .if ARGUMENT_BYTES == 100
    s_mov_b32 s[u0], 0
    s_bitcmp1_b32 s[flags], ADD_BIAS
    s_cbranch_scc0 .Lhas_bias\@
    s_lshl_b32 s[u1], s[filter], 2
    s_load_dword s[u0], s[bias:bias+1], s[u1]
    s_waitcnt lgkmcnt(0)
.Lhas_bias\@:
    s_bitcmp1_b32 s[flags], LEAKY_RELU
    s_cselect_b32 s[u1], s[slope], 1.0
  .endif
  v_mov_b32 v[t0], s[filter]
  advance cursor, v[t0], s[result_k], tile_start
  find_row_step out_w, OUTPUTS, RESULT_STEP
  for_square points, OUTPUTS, (RESULT_STEP*ELEMENT_BYTES), enter_tile, store_element
.endm
