"""Winograd's F(2, 3) inside a wgmma kernel, under relaxed math."""

import os
import random

import pytest

from config_families import assert_runs_verify, runs_of
from random_problems import TYPES
from tools import require

SEED = os.environ.get("CONV_SEED", "0")
DRAWS = int(os.environ.get("CONV_DRAWS", "36"))
FUSED = r"-slide.*-f2\.3"
OPTIONS = ["--target", "sm_90a", "--solver", "Winograd", "--math", "relaxed", "--compute-units", 4]


def draw_three_taps(rng, kind):
    """Rows of either parity, with any pads, and any window along the other axes."""
    rank, groups = rng.choice([1, 2, 2, 2, 3]), rng.choice([1, 1, 1, 2])
    layout = f"N{'DHW'[-rank:]}C"
    outer = " ".join(
        f"--in_{axis} {rng.choice([5, 12])} --fil_{axis} {rng.choice([1, 2, 3])} "
        f"--pad_{axis} {rng.choice([0, 1])} --dilation_{axis} {rng.choice([1, 1, 2])}"
        for axis in "dh"[3 - rank :]
    )
    return (
        f"{TYPES[kind]} --extended 1 -i 1 --spatial_dim {rank} -n {rng.choice([1, 4])} -g {groups} "
        f"-c {rng.choice([40, 64, 88, 160]) * groups} -k {rng.choice([56, 96, 168, 256]) * groups} "
        f"{outer} -W {rng.choice([7, 16, 31, 64] if rank > 1 else [300, 1023])} -x 3 "
        f"-q {rng.choice([0, 1, 1, 2])} -I {layout} -f {layout} -O {layout} -F {rng.choice([1, 2])}"
    )


@pytest.mark.parametrize("kind", ["f16", "bf16"])
def test_pairs_of_pixels_match_the_reference(kind):
    require("sm_90a")
    rng = random.Random(f"{SEED} fused winograd {kind}")
    lines = [draw_three_taps(rng, kind) for _ in range(DRAWS // 2)]
    runs = runs_of(rng, OPTIONS, lines, FUSED, 2)
    assert_runs_verify(OPTIONS, runs)
    assert len(runs) >= len(lines) // 2
