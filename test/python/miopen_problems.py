"""Seeded random problems inside the narrow rules of MIOpen's solvers."""

import math

from random_problems import EXTENTS, MOST_PRODUCTS, TYPES, draw_arithmetic

FLOATS = ["f32", "f16", "bf16"]
MIOPEN_TYPES = [*FLOATS, "i8", "i8x4"]
SMALL = [extent for extent in EXTENTS if extent <= 33]


def _gemm(rng, shape):
    """`shape` is "pointwise", "small", "large", "halving" or "windows"."""
    flat = shape in ("small", "halving") or rng.random() < 0.7
    axes = "hw" if flat else "dhw"
    groups = rng.choice([1, 1, 1, 2, 3])
    flags = {"batchsize": rng.choice([1, 2, 3, 5]), "group_count": groups, "spatial_dim": len(axes)}
    flags |= {f"{side}_channels": groups * rng.choice(EXTENTS) for side in ("in", "out")}
    for axis in axes:
        size = rng.choice([size for size in SMALL if size <= 14 or shape != "small"])
        taps, stride, pad, dilation = 1, 2 if shape == "halving" else 1, 0, rng.choice([1, 1, 2])
        if shape == "large" and axis == "w":
            size = rng.choice([15, 16, 17, 65])
        if shape == "windows":
            taps = rng.choice([2, 3, 3, 5] if axis == "w" else [1, 3, 4])
            stride, pad = rng.choice([1, 1, 2, 3]), rng.randrange(taps + 1)
            size = max(size, dilation * (taps - 1) + 1)
        flags |= {f"in_{axis}": size, f"fil_{axis}": taps, f"conv_stride_{axis}": stride}
        flags |= {f"pad_{axis}": pad, f"dilation_{axis}": dilation}
    return flags


def _fft(rng):
    side = rng.choice([7, 14, 27, 28])
    counts = rng.choice([[4, 4, 4], [8, 4, 12], [1, 16, 16], [2, 8, 24], [3, 16, 48], [1, 64, 80]])
    flags = dict(
        zip(["batchsize", "in_channels", "out_channels"], rng.sample(counts, 3), strict=True)
    )
    for axis in "hw":
        flags |= {f"in_{axis}": side, f"fil_{axis}": 5, f"pad_{axis}": 2}
    return flags


def _implicit(rng, pointwise):
    flags = {"batchsize": rng.choice([8, 16])}
    flags |= {"in_channels": 128 if pointwise else rng.choice([16, 32, 48])}
    flags |= {"out_channels": rng.choice([128, 256] if pointwise else [16, 48, 80])}
    for axis in "hw":
        taps, stride = 1 if pointwise else rng.choice([1, 2, 3]), rng.choice([1, 2, 3])
        size = (rng.choice([4, 8]) - 1) * stride + taps + rng.randrange(stride)
        flags |= {f"in_{axis}": size, f"fil_{axis}": taps, f"conv_stride_{axis}": stride}
    return flags


# For each solver: the -F masks and the types that it serves, and how to draw its flags.
RULES = {
    "GemmFwd1x1_0_1": ([1], [*FLOATS, "i8x4"], lambda rng: _gemm(rng, "large")),
    "GemmFwd1x1_0_1_int8": ([1], ["i8"], lambda rng: _gemm(rng, "large")),
    "GemmFwd1x1_0_2": ([1], MIOPEN_TYPES, lambda rng: _gemm(rng, rng.choice(["small", "halving"]))),
    "GemmFwdRest": ([1], MIOPEN_TYPES, lambda rng: _gemm(rng, "windows")),
    "GemmBwd1x1_stride1": ([2], FLOATS, lambda rng: _gemm(rng, "pointwise")),
    "GemmBwd1x1_stride2": ([2], FLOATS, lambda rng: _gemm(rng, "halving")),
    "GemmBwdRest": ([2], FLOATS, lambda rng: _gemm(rng, "windows")),
    "GemmWrw1x1_stride1": ([4], FLOATS, lambda rng: _gemm(rng, "pointwise")),
    "GemmWrwUniversal": (
        [4],
        FLOATS,
        lambda rng: _gemm(rng, rng.choice(["windows"] * 3 + ["halving"])),
    ),
    "fft": ([1, 2], ["f32"], _fft),
    "ConvHipImplicitGemmV4Fwd": ([1], ["f32", "f16"], lambda rng: _implicit(rng, False)),
    "ConvHipImplicitGemmV4_1x1": ([1, 2], ["f32"], lambda rng: _implicit(rng, True)),
}


def draw_inside(rng, solver, mask, kind):
    flags = RULES[solver][2](rng)
    if kind == "i8x4":
        flags["in_channels"] *= 4
    sizes = [value for name, value in flags.items() if name.startswith(("in_", "fil_", "batch"))]
    if math.prod(sizes) * flags["out_channels"] > 2 * MOST_PRODUCTS:
        return draw_inside(rng, solver, mask, kind)
    words = [TYPES[kind], f"-i 1 -F {mask} -b {int(mask == 1 and rng.random() < 0.3)}"]
    words += [f"--{name} {value}" for name, value in flags.items()]
    words += [word for word in draw_arithmetic(rng, kind) if word != "--out_type f32"]
    return " ".join(words)
