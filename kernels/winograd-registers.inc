// The registers of winograd.s, and its arguments in them.

// Scalar registers. Strides are in bytes.
group = 2
u0 = 3                                  // Temporaries.
u1 = 4
wave = 5
n = 8
c = 9
h = 10
w = 11
k = 12
groups = 13
flags = 14
data = 16
filters = 18
result = 20
r = 24
s = 25
pad_h = 26
pad_w = 27
out_h = 28
out_w = 29
bias = 30
slope = 32
data_n = 33
data_c = 34
filter_k = 35
filter_c = 36
result_n = 37
result_k = 38

tiles_across = 39
tiles_per_image = 40
jobs_per_tiles = 41                     // Blocks of filters, times phases.
job = 42                                // Counts those, and carries into the next two.
first_tile = 43
first_image = 44
first_filter = 45
filter = 46
phase_h = 47
phase_w = 48
tap_h = 49                              // The first tap of the part.
tap_w = 50
first_channel = 51
has_step = 52
part_offset = 53
tap_row_step = 54
tap_column_step = 55
row_masks = 56                          // The lanes for which each row and column is inside.
column_masks = 64
tile_mask = 72
to_next_row = 74

// Vector registers.
sums = 0                                // [filter][tile]
points = 64                             // A tile of data, and any transform's result.
taps = 80
work = 90
own_tile = 106                          // Addresses in LDS.
own_filter = 107
eight_tiles = 108
eight_filters = 109
own_sums = 110
lane = 111
image = 112                             // Of the lane's tile.
tile_h = 113
tile_w = 114
tile_start = 116                        // Pointers.
filter_start = 118
cursor = 120
t0 = 122                                // Temporaries.
t1 = 123
t2 = 124
t3 = 125

.macro clear first, count
  register = \first
  .rept \count
    v_mov_b32 v[register], 0
    register = register + 1
  .endr
.endm

// The strides of a packed tensor.
.macro pack outer, inner, channels, height, width
  s_mul_i32 s[\inner], s[\height], s[\width]
  s_mul_i32 s[\inner], s[\inner], ELEMENT_BYTES
  s_mul_i32 s[\outer], s[\inner], s[\channels]
.endm

.macro load_arguments
  s_load_dwordx16 s[n:n+15], s[0:1], 0
  .if ARGUMENT_BYTES > 64
    s_load_dwordx4 s[r:r+3], s[0:1], 64
    s_load_dwordx2 s[out_h:out_w], s[0:1], 80
  .endif
  .if ARGUMENT_BYTES == 100
    s_load_dwordx2 s[bias:bias+1], s[0:1], 88
    s_load_dword s[slope], s[0:1], 96
  .elseif ARGUMENT_BYTES == 124
    .irp stride, 0, 1, 2, 3, 4, 5
      s_load_dword s[data_n+\stride], s[0:1], 100 + 4 * \stride
    .endr
  .endif
  s_waitcnt lgkmcnt(0)
  .if ARGUMENT_BYTES == 64
    s_mov_b32 s[r], 3
    s_mov_b32 s[s], 3
    s_mov_b32 s[pad_h], 1
    s_mov_b32 s[pad_w], 1
    s_mov_b64 s[out_h:out_w], s[h:w]
  .endif
  .if ARGUMENT_BYTES < 124
    pack data_n, data_c, c, h, w
    pack result_n, result_k, k, out_h, out_w
    pack filter_k, filter_c, c, r, s
    s_mul_i32 s[u0], s[filter_c], s[k]
    s_bitcmp1_b32 s[flags], FILTER_CHANNELS_FIRST
    s_cselect_b32 s[filter_k], s[filter_c], s[filter_k]
    s_cselect_b32 s[filter_c], s[u0], s[filter_c]
  .endif
.endm
