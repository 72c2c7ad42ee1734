"""wgmma in clusters of blocks, which load for each other or add up each other's sums."""

import os
import random

import pytest

from config_families import assert_runs_verify, draw_layer, runs_of
from random_problems import TYPES, draw
from tools import MASKS, require

SEED = os.environ.get("CONV_SEED", "0")
DRAWS = int(os.environ.get("CONV_DRAWS", "36"))
KINDS = ["f16", "f32", "e4m3", "i8"]


def options_for(units):
    wgmma = ["--target", "sm_90a", "--solver", "ImplicitGemmWgmma"]
    return [*wgmma, "--math", "relaxed", "--compute-units", units]


def draw_wide_layer(rng, kind):
    """With its channels last, and several large tiles along each side."""
    taps, stride = rng.choice([1, 3, 3]), rng.choice([1, 1, 2])
    return (
        f"{TYPES[kind]} --extended 1 -i 1 -n {rng.choice([2, 4, 8])} -g {rng.choice([1, 1, 2])} "
        f"-c {rng.choice([128, 256, 320])} -k {rng.choice([128, 256, 448])} "
        f"-H {rng.choice([8, 14])} -W {rng.choice([14, 16, 30])} -y {taps} -x {taps} "
        f"-p {taps // 2} -q {taps // 2} -u {stride} -v {stride} -I NHWC -f NHWC -O NHWC "
        f"{'--out_type bf16' if kind == 'e4m3' else ''} -F {rng.choice([1, 2, 4])}"
    )


@pytest.mark.parametrize("kind", KINDS)
def test_multicast_matches_the_reference(kind):
    require("sm_90a")
    rng = random.Random(f"{SEED} multicast {kind}")
    lines = [draw_wide_layer(rng, kind) for _ in range(DRAWS // 4)]
    # An odd unit stays idle, and the others take several tiles each.
    runs = runs_of(rng, options_for(7), lines, "-cast", 4)
    assert_runs_verify(options_for(7), runs)
    assert len(runs) >= len(lines)


@pytest.mark.parametrize("kind", KINDS)
def test_sums_of_a_cluster_match_the_reference(kind):
    require("sm_90a")
    rng = random.Random(f"{SEED} cluster {kind}")
    lines = [draw_wide_layer(rng, kind) for _ in range(DRAWS // 8)] + [
        f"{rng.choice([draw, draw_layer])(rng, kind)} -F {rng.choice([*MASKS.values()])}"
        for _ in range(DRAWS // 4)
    ]
    runs = runs_of(rng, options_for(132), lines, "-cluster", 3)
    assert_runs_verify(options_for(132), runs)
    assert len(runs) >= DRAWS // 4
