// How winograd.s walks through jobs, the parts of the filter, and the channels.

// Divides v[rest] by s[divisor], and leaves the remainder there. Two estimates that err low leave
// the quotient short by 1 at most.
.macro divide quotient, rest, divisor
  v_cvt_f32_u32 v[t2], s[\divisor]
  v_rcp_f32 v[t2], v[t2]
  v_mul_f32 v[t2], 0x3f7ffff0, v[t2]    // 1 - 2^-20
  v_mov_b32 v[\quotient], 0
  .rept 2
    v_cvt_f32_u32 v[t3], v[\rest]
    v_mul_f32 v[t3], v[t3], v[t2]
    v_cvt_u32_f32 v[t3], v[t3]
    integer add, v[\quotient], v[\quotient], v[t3]
    v_mul_lo_u32 v[t3], v[t3], s[\divisor]
    integer sub, v[\rest], v[\rest], v[t3]
  .endr
  v_cmp_le_u32 vcc, s[\divisor], v[\rest]
  v_cndmask_b32 v[t3], 0, 1, vcc
  integer add, v[\quotient], v[\quotient], v[t3]
  v_mul_lo_u32 v[t3], v[t3], s[\divisor]
  integer sub, v[\rest], v[\rest], v[t3]
.endm

// Leaves s[digit] below s[radix], and adds what is taken out, times `weight`, to s[next].
.macro carry digit, radix, next, weight
  v_mov_b32 v[t1], s[\digit]
  divide t0, t1, \radix
  v_readfirstlane_b32 s[\digit], v[t1]
  v_readfirstlane_b32 s[u0], v[t0]
  s_mul_i32 s[u0], s[u0], \weight
  s_add_u32 s[\next], s[\next], s[u0]
.endm

.macro count_tiles tiles, extent
  s_add_u32 s[\tiles], s[\extent], OUTPUTS * RESULT_STEP - 1
  .if OUTPUTS == 3
    s_mul_i32 s[\tiles], s[\tiles], 43691 // 2^17 / 3, rounded up
    s_lshr_b32 s[\tiles], s[\tiles], 17
  .else
    s_lshr_b32 s[\tiles], s[\tiles], RESULT_STEP
  .endif
.endm

// The count of all jobs may pass 32 bits, so a job's number is kept as three digits.
.macro count_jobs
  count_tiles tiles_across, out_w
  count_tiles tiles_per_image, out_h
  s_mul_i32 s[tiles_per_image], s[tiles_per_image], s[tiles_across]
  s_add_u32 s[u0], s[k], 31
  s_lshr_b32 s[u0], s[u0], 5
  s_mul_i32 s[jobs_per_tiles], s[u0], RESULT_STEP * RESULT_STEP
  s_mov_b32 s[job], s[group]
  s_mov_b32 s[first_tile], 0
  s_mov_b32 s[first_image], 0
.endm

.macro settle_job
  carry job, jobs_per_tiles, first_tile, 64
  carry first_tile, tiles_per_image, first_image, 1
.endm

// Between zeros, a phase of the result meets only the taps of one parity.
.macro rewind_taps tap, phase, pad
  s_add_u32 s[\tap], s[\phase], s[\pad]
  s_and_b32 s[\tap], s[\tap], RESULT_STEP - 1
.endm

// Sets SCC if the filter has such a part.
.macro next_taps tap, extent
  .if DECIMATES
    s_bitcmp1_b32 s[\tap], 0
    s_cselect_b32 s[u0], 2 * TAPS - 1, 1
    s_add_u32 s[\tap], s[\tap], s[u0]
  .else
    s_add_u32 s[\tap], s[\tap], TAPS * TAP_STEP
  .endif
  s_cmp_lt_u32 s[\tap], s[\extent]
.endm

.macro begin_job
  s_and_b32 s[phase_w], s[job], RESULT_STEP - 1
  s_lshr_b32 s[u0], s[job], RESULT_STEP - 1
  s_and_b32 s[phase_h], s[u0], RESULT_STEP - 1
  s_lshr_b32 s[u0], s[u0], RESULT_STEP - 1
  s_lshl_b32 s[first_filter], s[u0], 5
  rewind_taps tap_h, phase_h, pad_h
  rewind_taps tap_w, phase_w, pad_w
  s_mov_b32 s[first_channel], 0
  s_mov_b32 s[has_step], 1

  integer add, v[tile_w], s[first_tile], v[lane]
  divide image, tile_w, tiles_per_image
  divide tile_h, tile_w, tiles_across
  integer add, v[image], s[first_image], v[image]
  v_cmp_gt_u32 s[tile_mask:tile_mask+1], s[n], v[image]

  // A lane past the last filter reads that one again, and its sums are dropped.
  v_and_b32 v[t0], 31, v[lane]
  integer add, v[t0], s[first_filter], v[t0]
  s_sub_u32 s[u0], s[k], 1
  v_min_u32 v[t0], s[u0], v[t0]
  set_pointer filter_start, filters
  advance filter_start, v[t0], s[filter_k]
.endm

// Goes to `after_last` if the job has no further step.
.macro next_step after_last
  s_add_u32 s[first_channel], s[first_channel], 8
  s_cmp_lt_u32 s[first_channel], s[c]
  s_cbranch_scc1 .Lsame_part
  s_mov_b32 s[first_channel], 0
  next_taps tap_w, s
  s_cbranch_scc1 .Lnew_part
  rewind_taps tap_w, phase_w, pad_w
  next_taps tap_h, r
  s_cselect_b32 s[has_step], 1, 0
  s_cbranch_scc0 \after_last
.Lnew_part:
  aim_at_part
.Lsame_part:
.endm
