"""Drawn generics, with drawn zeros around and among their operands, give what upstream gives."""

import os
import random

import pytest

from modules import Function, assert_matches_upstream, tensor

SEED = os.environ.get("CONV_SEED", "0")
DRAWS = int(os.environ.get("CONV_DRAWS", "36")) // 3


def among_zeros(f, shape, offsets, steps, extents):
    value, zeros = f.argument(shape), f.constant("0.0", tensor(extents))
    place = f"{offsets} {shape} {steps} : {value[1]} into {zeros[1]}"
    return f.add(f"tensor.insert_slice {value[0]} into {zeros[0]}{place}", zeros[1])


def draw_images(f, rng, extents, spatial):
    """A tensor of `extents`: perhaps padded, before that cropped, and before that spread."""

    def some(most):
        return [rng.randint(0, most) if it else 0 for it in spatial]

    pads = some(2), some(2)
    inner = [n - low - high for n, low, high in zip(extents, *pads, strict=True)]
    is_padded = rng.random() < 0.5 and min(inner) > 0
    inner = inner if is_padded else extents
    starts, is_cropped = some(3), rng.random() < 0.3
    whole = [sum(it) for it in zip(inner, starts, some(2), strict=True)] if is_cropped else inner
    if rng.random() < 0.6:
        steps = [1 + it for it in some(2)]
        offsets = [min(it, n - 1) for it, n in zip(some(3), whole, strict=True)]
        ends = zip(whole, offsets, steps, some(1), strict=True)
        shape = [max((n - 1 - first) // step + 1 - fewer, 1) for n, first, step, fewer in ends]
        x = among_zeros(f, shape, offsets, steps, whole)
    else:
        x = f.argument(whole)
    if is_cropped:
        place = f"{starts} {inner} {[1] * len(inner)} : {x[1]} to {tensor(inner)}"
        x = f.add(f"tensor.extract_slice {x[0]}{place}", tensor(inner))
    return f.pad(x, *pads, tensor(extents)) if is_padded else x


def draw_dimensions(rng):
    """For the images, the filter and the result: each index and extent, and if it is spatial."""
    images, taps, result, loops = [], [], [], ""
    for loop, operands in {"n": (images, result), "g": (images, taps, result)}.items():
        if rng.random() < 0.6:
            loops += loop
            for operand in operands:
                operand.append((loop, 2, False))
    for loop, extent, operands in (("C", 3, (images, taps)), ("k", 4, (taps, result))):
        if rng.random() < 0.8:
            loops += loop
            for operand in operands:
                operand.append((loop, extent, False))
    for pixel, tap in ["wS", "hR"][: rng.randint(1, 2)]:
        kept = rng.choice([pixel + tap, pixel, tap]) if pixel == "h" else pixel + tap
        factors = {pixel: rng.choice([1, 1, 1, 2]), tap: rng.choice([1, 1, 2])}
        counts = {pixel: rng.randint(3, 7), tap: rng.randint(1, 4)}
        needed = 1 + sum((counts[it] - 1) * factors[it] for it in kept)
        is_plain = len(kept) == 1 and factors[kept] == 1
        index = " + ".join(f"{it} * {factors[it]}" for it in kept)
        images.append((index, needed + (0 if is_plain else rng.choice([0, 0, 1, 3])), True))
        for loop in kept:
            (taps if loop == tap else result).append((loop, counts[loop], True))
        loops += kept
    return loops, [rng.sample(it, len(it)) for it in (images, taps, result)]


@pytest.mark.parametrize("number", range(DRAWS))
def test_a_drawn_generic(tmp_path, number):
    rng, f = random.Random(f"{SEED} {number}"), Function()
    loops, operands = draw_dimensions(rng)
    indices, (images, taps, result), spatial = zip(
        *([list(it) for it in zip(*operand, strict=True)] for operand in operands), strict=True
    )
    x = draw_images(f, rng, images, spatial[0])
    steps = [rng.choice([1, 2]) if it else 1 for it in spatial[1]]
    kept = [(n - 1) // step + 1 for n, step in zip(taps, steps, strict=True)]
    w = among_zeros(f, kept, [0] * len(taps), steps, taps) if max(steps) > 1 else f.argument(taps)
    body = "%p = arith.mulf %x, %y : f32\n%r = arith.addf %out, %p : f32"
    y = f.generic(loops, map(", ".join, indices), [x, w], f.argument(result), body)
    assert "conv.forward" in assert_matches_upstream(tmp_path, f, y)
