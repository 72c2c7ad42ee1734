"""Seeded sizes for a layer's general kernels: zero, one, the ends of each class, and others."""

import math

from random_problems import EXTENTS


def _least_extents(layer):
    """The smallest image that has an output."""
    least = []
    for axis, taps in enumerate(layer["w"]["shape"][2:]):
        excess = layer["dilation"][axis] * (taps - 1) + 1 - sum(layer["padding"][axis])
        if layer["transposed"]:
            missing = 1 - excess - layer["output_padding"][axis]
            excess = math.ceil(missing / layer["stride"][axis]) + 1
        least.append(max(excess, 1))
    return least


def _products_at(layer, sizes):
    """At least the multiply-adds, or what it costs to fill and check the tensors."""
    channels = layer["x"]["shape"][1] + layer["y"]["shape"][1]
    extents = [
        size * stride + dilation * taps if layer["transposed"] else size + sum(pads)
        for size, stride, dilation, taps, pads in zip(
            sizes[1:],
            layer["stride"],
            layer["dilation"],
            layer["w"]["shape"][2:],
            layer["padding"],
            strict=True,
        )
    ]
    return sizes[0] * math.prod(extents) * max(math.prod(layer["w"]["shape"]), 40 * channels)


def draw_sizes(rng, record, most_products):
    """Names and sizes for the layer that conv-driver's `record` explains."""
    layer = record["convolution"]
    least = [1, *_least_extents(layer)]
    drawn = [("zero", [0, *least[1:]]), ("least", least)]
    drawn += [("other", [low - 1 + rng.choice(EXTENTS[:14]) for low in least]) for _ in range(2)]
    for number, end in enumerate(record["class_ends"]):
        sizes = [low + rng.randrange(3) for low in least]
        grown = rng.randrange(len(sizes))
        last = end * sizes[grown] // math.prod(sizes)
        if last >= least[grown]:
            drawn += [
                (name, [*sizes[:grown], size, *sizes[grown + 1 :]])
                for name, size in ((f"end {number}", last), (f"start {number + 1}", last + 1))
            ]
    # Large sizes whose rows are aligned have a class of their own.
    drawn.append(("aligned", [*drawn[-1][1][:-1], -(-drawn[-1][1][-1] // 16) * 16]))
    return [(name, sizes) for name, sizes in drawn if _products_at(layer, sizes) <= most_products]


def line_at(line, sizes):
    """Of two values for one flag, the driver takes the later."""
    flags = ["-n", *["--in_d", "--in_h", "--in_w"][1 - len(sizes) :]]
    return " ".join([line, *(f"{flag} {size}" for flag, size in zip(flags, sizes, strict=True))])
