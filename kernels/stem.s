// The ImageNet stem: 3x224x224 images, 64 filters of 7x7, pads of 3 and strides of 2, in f32.
//
// A wave computes 64 columns of 4 rows for 2 filters, one column in each lane. The taps are the same
// for all lanes, so they stay in scalar registers. Padding is read as zeros by the range check of
// buffer loads, so the argument with the padding value, which is always zero, goes unread.
.include "common.inc"

SIDE = 224
OUTPUTS = 112
ROWS = 4
FILTER_BYTES = 3 * 7 * 7 * 4
PLANE_BYTES = SIDE * SIDE * 4
OUTPUT_PLANE_BYTES = OUTPUTS * OUTPUTS * 4
PAST_THE_END = 0x80000000
RAW_DWORDS = 0x27000

// Scalar registers.
group_x = 2
group_y = 3
image = 4
first_row = 5
filter = 6
scratch = 7
x = 8
w = 10
y = 12
channel = 14
tap_row = 15
plane = 16                              // The descriptor of one row of x.
taps = 20                               // 8 for each filter.
plane_start = 36

// Vector registers.
column = 0
offsets = 2                             // Of the 4 pairs of pixels that a column reads in a row.
pointer = 6
sums = 8                                // [filter][row]
pixels = 16                             // [row][8]; tap t meets pixel t + 1.

.macro load_taps first, offset
  s_load_dwordx4 s[\first:\first+3], s[w:w+1], \offset
  s_load_dwordx2 s[\first+4:\first+5], s[w:w+1], \offset + 16
  s_load_dword s[\first+6], s[w:w+1], \offset + 24
.endm

.macro load_pixels row
  s_add_u32 s[scratch], s[first_row], \row
  s_lshl_b32 s[scratch], s[scratch], 1
  s_add_u32 s[scratch], s[scratch], s[tap_row]
  s_sub_u32 s[scratch], s[scratch], 3
  s_cmp_lt_u32 s[scratch], SIDE
  s_cselect_b32 s[plane+2], SIDE * 4, 0
  s_cselect_b32 s[scratch], s[scratch], 0
  s_mul_i32 s[scratch], s[scratch], SIDE * 4
  s_add_u32 s[plane], s[plane_start], s[scratch]
  s_addc_u32 s[plane+1], s[plane_start+1], 0
  .irp pair, 0, 1, 2, 3
    first = pixels + 8 * \row + 2 * \pair
    buffer_load_dwordx2 v[first:first+1], v[offsets+\pair], s[plane:plane+3], 0 offen
  .endr
.endm

begin_kernel gcnAsmConv7x7c3h224w224k64u2v2p3q3f1
  s_load_dwordx4 s[x:x+3], s[0:1], 0
  s_load_dwordx2 s[y:y+1], s[0:1], 16

  // Four workgroups of 8 waves share a band of rows.
  v_readfirstlane_b32 s[filter], v1
  s_and_b32 s[scratch], s[group_y], 3
  s_lshl_b32 s[scratch], s[scratch], 3
  s_add_u32 s[filter], s[filter], s[scratch]
  s_lshl_b32 s[filter], s[filter], 1
  s_and_b32 s[first_row], s[group_y], -ROWS
  s_lshl_b32 s[scratch], s[group_x], 6
  integer add, v[column], s[scratch], v0
  v_cmp_gt_u32 vcc, OUTPUTS, v[column]
  s_mov_b64 exec, vcc

  // A pair left of the image gets a negative offset, which is past the end too.
  v_lshlrev_b32 v1, 3, v[column]
  .irp pair, 0, 1, 2, 3
    integer add, v[offsets+\pair], (8*\pair-16), v1
    v_min_u32 v[offsets+\pair], PAST_THE_END, v[offsets+\pair]
  .endr
  .irp sum, 0, 1, 2, 3, 4, 5, 6, 7
    v_mov_b32 v[sums+\sum], 0
  .endr

  s_waitcnt lgkmcnt(0)
  set_pointer pointer, x
  v_mov_b32 v1, 3 * PLANE_BYTES
  advance pointer, s[image], v1
  v_readfirstlane_b32 s[plane_start], v[pointer]
  v_readfirstlane_b32 s[plane_start+1], v[pointer+1]
  s_mov_b32 s[plane+3], RAW_DWORDS
  s_mul_i32 s[scratch], s[filter], FILTER_BYTES
  s_add_u32 s[w], s[w], s[scratch]
  s_addc_u32 s[w+1], s[w+1], 0

  s_mov_b32 s[channel], 0
.Lchannel:
  s_mov_b32 s[tap_row], 0
.Ltap_row:
  load_taps taps, 0
  load_taps (taps+8), FILTER_BYTES
  .irp row, 0, 1, 2, 3
    load_pixels \row
  .endr
  .irp row, 0, 1, 2, 3
    s_waitcnt vmcnt(12-4*\row) lgkmcnt(0)
    .irp tap, 0, 1, 2, 3, 4, 5, 6
      v_mac_f32 v[sums+\row], s[taps+\tap], v[pixels+8*\row+\tap+1]
      v_mac_f32 v[sums+ROWS+\row], s[taps+8+\tap], v[pixels+8*\row+\tap+1]
    .endr
  .endr
  s_add_u32 s[w], s[w], 7 * 4
  s_addc_u32 s[w+1], s[w+1], 0
  s_add_u32 s[tap_row], s[tap_row], 1
  s_cmp_lt_u32 s[tap_row], 7
  s_cbranch_scc1 .Ltap_row
  s_add_u32 s[plane_start], s[plane_start], PLANE_BYTES
  s_addc_u32 s[plane_start+1], s[plane_start+1], 0
  s_add_u32 s[channel], s[channel], 1
  s_cmp_lt_u32 s[channel], 3
  s_cbranch_scc1 .Lchannel

  set_pointer pointer, y
  v_mov_b32 v1, 64 * OUTPUT_PLANE_BYTES
  advance pointer, s[image], v1
  v_mov_b32 v1, OUTPUT_PLANE_BYTES
  advance pointer, s[filter], v1
  v_mov_b32 v1, OUTPUTS * 4
  advance pointer, s[first_row], v1
  advance pointer, v[column], 4
  s_mov_b32 s[scratch], OUTPUT_PLANE_BYTES - ROWS * OUTPUTS * 4
  .irp which, 0, 1
    .irp row, 0, 1, 2, 3
      memory store_dword, v[pointer:pointer+1], v[sums+ROWS*\which+\row]
      advance pointer, v1
    .endr
    advance pointer, s[scratch]
  .endr
end_kernel gcnAsmConv7x7c3h224w224k64u2v2p3q3f1, 28, 0, 48, 40
