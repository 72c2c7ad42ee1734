"""Layers with few filters, whose taps a second launch adds."""

import random

import pytest

from amd import SEED, run_on
from random_problems import TYPES, draw_arithmetic
from tools import assert_all_verify, drive


def draw_thin(rng, kind):
    """With few filters forward, or few channels in the data's gradient."""
    axes = rng.choice(["w", "hw", "hw", "dhw"])
    mask, groups = rng.choice([1, 1, 2]), rng.choice([1, 1, 1, 3])
    many, few = groups * rng.choice([5, 16, 40, 72]), groups * rng.choice([1, 2, 3])
    channels, filters = (many, few) if mask == 1 else (few, many)
    words = [f"{TYPES[kind]} --extended 1 -F {mask} --spatial_dim {len(axes)} -g {groups}"]
    words.append(f"-n {rng.choice([1, 3])} -c {channels} -k {filters} -b {int(mask == 1)}")
    for axis in axes:
        taps, dilation = rng.choice([2, 3, 4]), rng.choice([1, 1, 2])
        size = dilation * taps + rng.choice([0, 3, 8])
        words.append(f"--in_{axis} {size} --fil_{axis} {taps} --dilation_{axis} {dilation}")
        words.append(f"--pad_{axis} {rng.randrange(5)} --pad_high_{axis} {rng.randrange(5)}")
    layout = rng.choice([f"nc{axes}", f"n{axes}c"])
    words += [f"--{stem}_layout {layout}" for stem in ("in", "fil", "out")]
    return " ".join(words + draw_arithmetic(rng, kind)), len(axes)


@pytest.mark.parametrize(
    ("chip", "kind", "tile", "suffix"),
    [
        ("gfx942", "f32", "16x64x16", "-swap"),
        ("gfx950", "bf16", "32x128x32", "-swap"),
        ("gfx1100", "f16", "64x16x32", ""),
        ("gfx1201", "i8", "16x64x64", "-swap"),
    ],
)
def test_they_match_the_reference(chip, kind, tile, suffix):
    rng = random.Random(f"{SEED} {chip} late")
    drawn = [draw_thin(rng, kind) for _ in range(6)]
    for late in (1, 2):
        lines = [line for line, rank in drawn[late - 1 :: 2] if rank >= late]
        assert_all_verify(run_on(chip, lines, "--config", f"{tile}-late{late}{suffix}"))


def test_a_split_adds_its_parts_in_the_same_launch():
    line = "convfp16 -n 1 -c 512 -H 5 -W 6 -k 2 -p 1 -q 1 -F 1"
    assert_all_verify(run_on("gfx942", [line], "--config", "16x64x32-late2-swap-split8"))


@pytest.mark.parametrize("chip", ["gfx942", "gfx1100"])
def test_the_last_layers_of_decoders_take_them(chip):
    image = "convbfp16 -n 1 -c 64 -H 768 -W 512 -k 3 -p 1 -q 1 -F 1"
    sound = "convfp16 -n 8 -c 128 -H 1 -W 44100 -k 1 -y 1 -x 9 -q 4 -F 1"
    for record in drive([image, sound], "--target", chip, "--explain"):
        assert "-late" in record["config"]
