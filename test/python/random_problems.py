"""Seeded random problems, as conv-driver lines that ask for every direction."""

import math

TYPES = {
    "f32": "conv",
    "f16": "convfp16",
    "bf16": "convbfp16",
    "e4m3": "convfp8",
    "i8": "convint8",
    "i8x4": "convint8 -Z 1",
}

# Ones, primes, and each tile edge with its neighbours.
EXTENTS = [1, 1, 2, 3, 4, 5, 13, 23] + [
    edge + off for edge in (8, 16, 32, 64, 128, 256) for off in (-1, 0, 1)
]
WHOLE_LINES = [8, 16, 24, 32, 40, 48, 64, 64, 72, 96, 128, 136, 160, 192, 256, 320]
MOST_PRODUCTS = 4e7


def _draw_axis(rng, transposed, tidy):
    taps = rng.choice([1, 1, 2, 3, 3, 3, 4, 5, 7, 11])
    stride = rng.choice([1, 1, 1, 2, 2, 3] + ([] if tidy else [4, 9]))
    dilation = rng.choice([1, 1, 1, 1, 2, 3] + ([] if tidy else [6]))
    span = dilation * (taps - 1) + 1
    low = rng.choice([0, span // 2, span // 2, 1, span])
    high = rng.choice([low, low, low, 0, low + 1])
    extra = rng.randrange(max(stride, dilation)) if transposed else 0
    size = rng.choice(EXTENTS)
    if transposed:
        output = stride * (size - 1) + span + extra - low - high
    else:
        output = (size + low + high - span) // stride + 1
    if output < 1:
        return _draw_axis(rng, transposed, tidy)
    return {
        "in": size,
        "fil": taps,
        "conv_stride": stride,
        "dilation": dilation,
        "pad": low,
        "pad_high": high,
        "trans_output_pad": extra,
        "out": output,
    }


def _draw_channels(rng, tidy, block):
    groups = rng.choice([1] * 6 + [2, 3, 8, 17, 32])
    for_few_groups = [*WHOLE_LINES, 3] if tidy else EXTENTS
    sizes = [1, 1, 2, 4, 8, 16] if groups > 3 else for_few_groups
    return groups, *(math.ceil(rng.choice(sizes) / block) * block for _ in range(2))


def _draw_storage(rng, stem, letters, shape, common, tidy, packed):
    """A packed layout or, now and then, a view with gaps and reversed axes."""
    order = common if tidy or rng.random() < 0.7 else "".join(rng.sample(letters, len(letters)))
    if rng.random() < 0.85 or packed:
        return f"--{stem}_layout {order}"
    strides, step = {}, 1 if tidy else rng.choice([1, 1, 2])
    for letter in reversed(order):
        strides[letter] = step * (-1 if not tidy and rng.random() < 0.1 else 1)
        step = step * max(shape[letters.index(letter)], 1) + rng.choice(
            [0, 8] if tidy else [0, 1, 8]
        )
    return f"--{stem}_strides " + ",".join(str(strides[letter]) for letter in letters)


def draw_arithmetic(rng, kind):
    whole = kind.startswith("i8") and rng.random() < 0.5
    words = ["--out_type i32"] if whole else []
    if not whole and rng.random() < 0.3:
        words.append("--lowp_quant 0.37" if kind.startswith("i8") else "--out_type f32")
    if kind == "e4m3":
        # Most results are wider, since the bound of an fp8 one would hide a missing term.
        words = [f"--out_type {rng.choice(['f32', 'f16', 'bf16', 'bf16', 'f8E4M3FN', 'f8E5M2'])}"]
        words.append(f"--scale {rng.choice(['none', 'tensor', 'channel'])}")
    if rng.random() < 0.3:
        factors = [1, -2, 3] if whole else [1, -0.5, 1.75]
        words.append(f"--alpha {rng.choice(factors)} --beta {rng.choice([0, *factors])}")
    return words


def draw(rng, kind, *, tidy=False, bias=False, packed=False):
    """`tidy` draws inside the rules of the wgmma solver: aligned, with channels in whole lines."""
    axes = "dhw"[rng.choice([0, 1, 1, 1, 2]) :]
    transposed = rng.random() < 0.25
    windows = {axis: _draw_axis(rng, transposed, tidy) for axis in axes}
    groups, inputs, outputs = _draw_channels(rng, tidy, 4 if kind == "i8x4" else 1)
    batch = rng.choice([1, 1, 2, 3, 5, 8, 17, 33] * 4 + [0])
    size, taps, output = (
        [window[key] for window in windows.values()] for key in ("in", "fil", "out")
    )
    pixels = max(batch, 1) * max(math.prod(size), math.prod(output))
    if (
        pixels * groups * max(inputs * outputs * math.prod(taps), 40 * (inputs + outputs))
        > MOST_PRODUCTS
    ):
        return draw(rng, kind, tidy=tidy, bias=bias, packed=packed)

    words = [
        TYPES[kind],
        f"--extended 1 -i 1 --spatial_dim {len(axes)} -m {'trans' if transposed else 'conv'}",
    ]
    words.append(
        f"-n {batch} -g {groups} -c {groups * inputs} -k {groups * outputs} -b {int(bias)}"
    )
    words += [
        f"--{key}_{axis} {value}"
        for axis in axes
        for key, value in windows[axis].items()
        if key != "out"
    ]
    if kind != "i8x4":
        letters = "nc" + axes
        common = rng.choice([letters, f"n{axes}c", f"n{axes}c"])
        filters = [groups * inputs, outputs] if transposed else [groups * outputs, inputs]
        shapes = {
            "in": [batch, groups * inputs, *size],
            "fil": filters + taps,
            "out": [batch, groups * outputs, *output],
        }
        words += [
            _draw_storage(rng, stem, letters, shape, common, tidy, packed)
            for stem, shape in shapes.items()
        ]
    if not tidy and rng.random() < 0.2:
        words.append(f"--alignment {rng.choice([1, 4, 8])}")
    return " ".join(words + draw_arithmetic(rng, kind))
