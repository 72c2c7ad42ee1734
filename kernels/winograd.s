// Winograd's F(2x2, 3x3), or F(3x3, 2x2) for a weight gradient, for any shape. docs/amd.md has the
// arguments. A variant is chosen by three symbols:
//
//   ARGUMENT_BYTES  64: 3x3 with pad 1.  88: any filter.  100: with bias and leaky ReLU.
//                   124: a weight gradient, with its own strides.
//   ELEMENT_BYTES   4 for f32, 2 for f16. Arithmetic is in f32.
//   FORM            0: stride 1.  1: every second output.  2: zeros stand between the inputs.
//
// A workgroup takes jobs in turn: 64 tiles of the result, for 32 filters. A larger filter is a sum of
// parts. At stride 2 a part takes every second tap, and in form 2 a job has one phase of the result.
// For each part, a step takes 8 channels:
//
//   1. Wave j transforms channel j to 16 points: one tile, and one filter, in each lane.
//   2. The points pass through LDS. Each thread multiplies 8 tiles by 8 filters at one point.
//
// At the end the sums pass through LDS again, so that a lane has all the points of its tile.
.include "common.inc"

DECIMATES = FORM == 1
DILATES = FORM == 2
OUTPUTS = 2
.if ARGUMENT_BYTES == 124
  OUTPUTS = 3
.endif
TAPS = 5 - OUTPUTS
// In GNU syntax a comparison that holds is -1.
DATA_STEP = 1 + (DECIMATES & 1)
RESULT_STEP = 1 + (DILATES & 1)
TAP_STEP = DATA_STEP * RESULT_STEP

REVERSE_ROWS = 0                        // Bits of the flags.
REVERSE_COLUMNS = 1
FILTER_CHANNELS_FIRST = 2
ADD_BIAS = 7
LEAKY_RELU = 8

// LDS holds data[channel][point][tile] and then filters[channel][point][filter].
DATA_POINT = 64 * 4
DATA_CHANNEL = 16 * DATA_POINT
FILTER_POINT = 32 * 4
FILTER_CHANNEL = 16 * FILTER_POINT
FILTERS = 8 * DATA_CHANNEL

.include "winograd-registers.inc"
.include "winograd-transforms.inc"
.include "winograd-walk.inc"
.include "winograd-memory.inc"

.macro find_places_in_lds
  s_mov_b32 m0, -1
  v_and_b32 v[lane], 63, v0
  v_lshrrev_b32 v[t0], 6, v0
  v_readfirstlane_b32 s[wave], v[t0]
  v_lshlrev_b32 v[t1], 2, v[lane]
  v_mov_b32 v[t2], DATA_CHANNEL
  v_mad_u32_u24 v[own_tile], v[t0], v[t2], v[t1]
  // The upper half of a wave repeats the filters of the lower.
  v_and_b32 v[t1], FILTER_POINT - 1, v[t1]
  v_mov_b32 v[t2], FILTER_CHANNEL
  v_mad_u32_u24 v[own_filter], v[t0], v[t2], v[t1]

  // Thread 32 p + 8 f + t multiplies at point p: filters from 8 f, tiles from 4 t and from 32 + 4 t.
  v_lshrrev_b32 v[t0], 5, v0
  v_and_b32 v[t1], 7, v0
  v_lshlrev_b32 v[eight_tiles], 8, v[t0]
  v_mad_u32_u24 v[eight_tiles], v[t1], 16, v[eight_tiles]
  v_bfe_u32 v[t1], v0, 3, 2
  v_lshlrev_b32 v[eight_filters], 7, v[t0]
  v_mad_u32_u24 v[eight_filters], v[t1], 32, v[eight_filters]
  v_mov_b32 v[t2], 2 * DATA_CHANNEL
  v_mad_u32_u24 v[own_sums], v[t1], v[t2], v[eight_tiles]
.endm

.macro write_points address, first, step
  .irp point, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    ds_write_b32 v[\address], v[points+\point] offset:\first+\point*\step
  .endr
.endm

.macro multiply_channel channel
  .irp half, 0, 1
    ds_read_b128 v[work+4*\half:work+4*\half+3], v[eight_tiles] offset:\channel*DATA_CHANNEL+128*\half
    ds_read_b128 v[work+8+4*\half:work+11+4*\half], v[eight_filters] offset:FILTERS+\channel*FILTER_CHANNEL+16*\half
  .endr
  s_waitcnt lgkmcnt(0)
  .irp filter, 0, 1, 2, 3, 4, 5, 6, 7
    .irp tile, 0, 1, 2, 3, 4, 5, 6, 7
      v_mac_f32 v[sums+8*\filter+\tile], v[work+\tile], v[work+8+\filter]
    .endr
  .endr
.endm

// Each thread hands over two of its 8 filters, and wave j finishes the j-th of those 8.
.macro finish_filters round
  s_barrier
  .irp quarter, 0, 1, 2, 3
    first = sums + 16 * \round + 4 * \quarter
    ds_write_b128 v[own_sums], v[first:first+3] offset:\quarter/2*DATA_CHANNEL+\quarter%2*128
  .endr
  s_waitcnt lgkmcnt(0)
  s_barrier
  s_lshr_b32 s[u0], s[wave], 1
  s_mul_i32 s[u0], s[u0], 6
  s_add_u32 s[u0], s[u0], s[wave]
  s_add_u32 s[u0], s[u0], s[first_filter]
  s_add_u32 s[filter], s[u0], 2 * \round
  s_cmp_lt_u32 s[filter], s[k]
  s_cbranch_scc0 .Lfinished\@
  .irp point, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    ds_read_b32 v[points+\point], v[own_tile] offset:\point*DATA_POINT
  .endr
  s_waitcnt lgkmcnt(0)
  transform_result
  store_tile
.Lfinished\@:
.endm

.macro winograd name, argument_bytes
  begin_kernel \name
  load_arguments
  find_places_in_lds
  count_jobs
.Ljob:
  settle_job
  s_cmp_lt_u32 s[first_image], s[n]
  s_cbranch_scc0 .Ldone
  begin_job
  clear sums, 64
  aim_at_part
  load_step
.Lstep:
  s_waitcnt vmcnt(0) lgkmcnt(0)
  widen points, 16
  widen taps, (TAPS*TAPS)
  transform_data
  s_barrier
  write_points own_tile, 0, DATA_POINT
  transform_filter
  write_points own_filter, FILTERS, FILTER_POINT
  // The next step's loads are in flight while this one multiplies.
  next_step .Lmultiply
  load_step
.Lmultiply:
  s_waitcnt lgkmcnt(0)
  s_barrier
  .irp channel, 0, 1, 2, 3, 4, 5, 6, 7
    multiply_channel \channel
  .endr
  s_cmp_lg_u32 s[has_step], 0
  s_cbranch_scc1 .Lstep

  aim_at_result
  .irp round, 0, 1, 2, 3
    finish_filters \round
  .endr
  s_add_u32 s[job], s[job], s[groups]
  s_branch .Ljob
.Ldone:
  end_kernel \name, \argument_bytes, 49152, 128, 80
.endm

.if ARGUMENT_BYTES == 64
  winograd miopenSp3AsmConv3x3F, 64
.elseif ARGUMENT_BYTES == 88
  winograd miopenSp3AsmConvRxSU, 88
.elseif ARGUMENT_BYTES == 100
  winograd miopenSp3AsmConvRxSU_CBA, 100
.else
  winograd miopenSp3AsmConvRxSf3x2, 124
.endif
