"""The simulator's matrix instructions hold their matrices where AMD says that they do."""

import numpy as np
import pytest

from simulator import lanes_of, rows_for, run_body


def float8(values, bias, fraction_bits):
    """Of integers that the format holds exactly."""
    fraction, exponent = np.frexp(np.abs(values))
    bits = (exponent - 1 + bias << fraction_bits) + (2 * fraction - 1) * 2**fraction_bits
    return np.where(values == 0, 0, bits + 128 * (values < 0)).astype("u1")


ENCODERS = {
    "f32": lambda values: values.astype("f4"),
    "f16": lambda values: values.astype("f2"),
    "bf16": lambda values: (values.astype("f4").view("u4") >> 16).astype("u2"),
    "i8": lambda values: values.astype("i1"),
    "e4m3": lambda values: float8(values, 7, 3),
    "e4m3fnuz": lambda values: float8(values, 8, 3),
    "e5m2": lambda values: float8(values, 15, 2),
}


def place_of_sum(chip, side, i, j):
    """The lane and the register of D[i][j]."""
    if chip == "gfx1100":
        return 16 * (i % 2) + j, i // 2
    if chip == "gfx1201":
        return 16 * (i // 8) + j, i % 8
    if side == 32:
        return 32 * (i // 4 % 2) + j, 4 * (i // 8) + i % 4
    return 16 * (i // 4) + j, i % 4


# As AMD's matrix instruction calculator gives them: with e elements in a lane, A[i][k] is in lane
# side * (k / e) + i, as element k % e, and B[k][j] likewise with j. RDNA 3 has them twice.
@pytest.mark.parametrize(
    ("chip", "instruction", "kind", "each", "clocks"),
    [
        ("gfx908", "v_mfma_f32_16x16x4f32", "f32", 1, 32),
        ("gfx908", "v_mfma_f32_16x16x16f16", "f16", 4, 32),
        ("gfx908", "v_mfma_f32_16x16x8bf16", "bf16", 2, 32),
        ("gfx908", "v_mfma_i32_16x16x16i8", "i8", 4, 32),
        ("gfx90a", "v_mfma_f32_16x16x16bf16_1k", "bf16", 4, 32),
        ("gfx942", "v_mfma_f32_16x16x4_f32", "f32", 1, 32),
        ("gfx942", "v_mfma_f32_16x16x16_f16", "f16", 4, 16),
        ("gfx942", "v_mfma_f32_16x16x16_bf16", "bf16", 4, 16),
        ("gfx942", "v_mfma_f32_32x32x8_f16", "f16", 4, 32),
        ("gfx942", "v_mfma_i32_16x16x32_i8", "i8", 8, 16),
        ("gfx942", "v_mfma_f32_16x16x32_fp8_fp8", "e4m3fnuz", 8, 16),
        ("gfx950", "v_mfma_f32_16x16x32_f16", "f16", 8, 16),
        ("gfx950", "v_mfma_f32_16x16x32_bf16", "bf16", 8, 16),
        ("gfx950", "v_mfma_i32_16x16x64_i8", "i8", 16, 16),
        ("gfx950", "v_mfma_f32_16x16x32_fp8_fp8", "e4m3", 8, 16),
        ("gfx950", "v_mfma_f32_16x16x32_bf8_bf8", "e5m2", 8, 16),
        ("gfx1100", "v_wmma_f32_16x16x16_f16", "f16", 16, 32),
        ("gfx1100", "v_wmma_i32_16x16x16_iu8", "i8", 16, 32),
        ("gfx1201", "v_wmma_f32_16x16x16_bf16", "bf16", 8, 16),
        ("gfx1201", "v_wmma_f32_16x16x16_fp8_fp8", "e4m3", 8, 8),
    ],
)
def test_a_product(chip, instruction, kind, each, clocks):
    side, lanes = 32 if "32x32" in instruction else 16, lanes_of(chip)
    depth = 16 if lanes == 32 else lanes // side * each
    rng = np.random.default_rng(0)
    a, b = rng.integers(-8, 9, (side, depth)), rng.integers(-8, 9, (depth, side))
    rows = rows_for(chip)
    for lane in range(lanes):
        part = slice(first := lane // side * each % depth, first + each)
        for start, values in ((0, a[lane % side, part]), (8, b[part, lane % side])):
            encoded = ENCODERS[kind](values).view("u4")
            rows[lane, start : start + len(encoded)] = encoded

    count, last = side * side // lanes, len(encoded) - 1
    file, clear, move = "a", "v_accvgpr_write_b32", "v_accvgpr_read_b32"
    if lanes == 32:
        file, clear, move = "v", "v_mov_b32", "v_mov_b32"
    sums, signs = f"{file}[20:{19 + count}]", "neg_lo:[1,1,0]" if "iu8" in instruction else ""
    body = "".join(f"{clear} {file}{20 + i}, 0;" for i in range(count)) + "s_nop 1;"
    body += f"{instruction} {sums}, v[4:{4 + last}], v[12:{12 + last}], {sums} {signs}"
    body += "; s_nop 7" * 3 + "".join(f"; {move} v{4 + i}, {file}{20 + i}" for i in range(count))
    costs = run_body(chip, body, rows)
    d = rows.view("i4" if kind == "i8" else "f4")
    d = [[d[place_of_sum(chip, side, i, j)] for j in range(side)] for i in range(side)]
    np.testing.assert_array_equal(d, a @ b)
    assert costs["matrix_clocks"] == clocks


@pytest.mark.parametrize(
    ("chip", "instruction", "kind"),
    [
        ("gfx906", "v_dot2_f32_f16 v4, v5, v6, v4", "f16"),
        ("gfx906", "v_dot4_i32_i8 v4, v5, v6, v4", "i8"),
        ("gfx1030", "v_dot2c_f32_f16 v4, v5, v6", "f16"),
        ("gfx1030", "v_dot4c_i32_i8 v4, v5, v6", "i8"),
        ("gfx1100", "v_dot2acc_f32_f16 v4, v5, v6", "f16"),
        ("gfx1100", "v_dot2_f32_bf16 v4, v5, v6, v4", "bf16"),
        ("gfx1201", "v_dot4_i32_iu8 v4, v5, v6, v4 neg_lo:[1,1,0]", "i8"),
    ],
)
def test_a_dot_product(chip, instruction, kind):
    rows = rows_for(chip)
    x, y = np.random.default_rng(0).integers(-99, 99, (2, len(rows), 4 if kind == "i8" else 2))
    sums = rows.view("i4" if kind == "i8" else "f4")[:, 0]
    sums[:] = 1000
    rows[:, 1:2], rows[:, 2:3] = ENCODERS[kind](x).view("u4"), ENCODERS[kind](y).view("u4")
    run_body(chip, instruction, rows)
    np.testing.assert_array_equal(sums, 1000 + (x * y).sum(axis=1))


@pytest.mark.parametrize(("bits", "dtype"), [(16, "u2"), (8, "u1")])
def test_a_transposing_read_gives_each_of_16_lanes_a_column(bits, dtype):
    rows = rows_for("gfx950")
    matrices = np.random.default_rng(0).integers(0, 256, (4, 64 // bits, 16)).astype(dtype)
    rows[:, :2] = matrices.reshape(64, -1).view("u4")
    run_body("gfx950", f"ds_write_b64 v1, v[4:5]; ds_read_b64_tr_b{bits} v[6:7], v1", rows)
    columns = rows[:, 2:4].copy().view(dtype).reshape(4, 16, -1)
    np.testing.assert_array_equal(columns, matrices.transpose(0, 2, 1))
