// The transforms of winograd.s, at the points 0, 1, -1 and infinity. Each goes along the rows into
// `work`, and down the columns into `points`. A line is a first register and a step.
//
// The filter's factors of 1/2 are left to the result's transform, which runs far less often.

.macro data_line to, to_step, from, step
  v_sub_f32 v[\to], v[\from], v[\from+2*\step]
  v_add_f32 v[\to+\to_step], v[\from+\step], v[\from+2*\step]
  v_sub_f32 v[\to+2*\to_step], v[\from+2*\step], v[\from+\step]
  v_sub_f32 v[\to+3*\to_step], v[\from+3*\step], v[\from+\step]
.endm

.macro filter_line to, to_step, from, step
  even = \from
  .if TAPS == 3
    even = t0
    v_add_f32 v[even], v[\from], v[\from+2*\step]
  .endif
  v_mov_b32 v[\to], v[\from]
  v_add_f32 v[\to+\to_step], v[even], v[\from+\step]
  v_sub_f32 v[\to+2*\to_step], v[even], v[\from+\step]
  v_mov_b32 v[\to+3*\to_step], v[\from+(TAPS-1)*\step]
.endm

.macro result_line to, to_step, from, step
  v_add_f32 v[t0], v[\from+\step], v[\from+2*\step]
  v_sub_f32 v[t1], v[\from+\step], v[\from+2*\step]
  v_mad_f32 v[\to], 0.5, v[t0], v[\from]
  .if OUTPUTS == 2
    v_mad_f32 v[\to+\to_step], 0.5, v[t1], v[\from+3*\step]
  .else
    v_mul_f32 v[\to+\to_step], 0.5, v[t1]
    v_mad_f32 v[\to+2*\to_step], 0.5, v[t0], v[\from+3*\step]
  .endif
.endm

// From a square of `inputs` by `inputs` registers to one of `outputs` by `outputs`.
.macro transform line, from, inputs, outputs
  at = 0
  .rept \inputs
    \line (work+at*\outputs), 1, (\from+at*\inputs), 1
    at = at + 1
  .endr
  at = 0
  .rept \outputs
    \line (points+at), \outputs, (work+at), \outputs
    at = at + 1
  .endr
.endm

.macro transform_data
  transform data_line, points, 4, 4
.endm

.macro transform_filter
  transform filter_line, taps, TAPS, 4
.endm

.macro transform_result
  transform result_line, points, 4, OUTPUTS
.endm
