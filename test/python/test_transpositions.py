"""Copies and sums that change a tensor's layout through shared memory."""

import os
import random

import pytest

from amd import run_on
from tools import assert_all_verify, drive, require, run

SEED = os.environ.get("CONV_SEED", "0")
DRAWS = int(os.environ.get("CONV_DRAWS", "8"))


def draw_layer(rng):
    """Images that are odd, whole in a box or cut by it, and channels that overhang it."""
    side, taps = rng.choice([5, 7, 14, 17, 24]), rng.choice([2, 3, 3])
    return (
        f"convfp16 --extended 1 -i 1 -n {rng.choice([1, 3])} -c {rng.choice([12, 40, 64, 136])} "
        f"-k {rng.choice([8, 20, 72])} -H {side} -W {side} -y {taps} -x {taps} "
        f"{rng.choice(['', '--alpha 1.75 --beta -0.5'])} -F {rng.choice([1, 2, 4, 4])}"
    )


def kernels_of(line, *options):
    done = run("conv-driver", *line.split(), *options, "--emit", "asm")
    assert done.returncode == 0, done.stderr
    return done.stdout.split(".entry ")[1:]


@pytest.mark.parametrize("target", ["gfx90a", "sm_80"])
def test_repacked_layers_match_the_reference(target):
    is_amd = target.startswith("gfx")
    if not is_amd:
        require(target)
    rng = random.Random(f"{SEED} transpositions")
    # On one unit, small tensors are priced as large ones are on a whole device.
    options = ["--solver", "ImplicitGemm", "--compute-units", 1]
    lines = [draw_layer(rng) for _ in range(DRAWS)]
    for record in drive(lines, "--target", target, *options, "--explain", "--configs", 1000):
        configs = [it["config"] for solver in record["solvers"] for it in solver.get("configs", [])]
        config = rng.choice([it for it in configs if "-repack" in it][:12])
        call = [record["problem"]], *options, "--config", config
        assert_all_verify(run_on(target, *call) if is_amd else drive(*call, "--target", target))


def test_odd_images_and_filters_move_in_whole_vectors():
    line = "convfp16 -n 128 -c 512 -k 512 -H 7 -W 7 -p 1 -q 1 -F 4"
    kernels = kernels_of(line, "--target", "sm_90a", "--config", "128x192x64-repack")
    copies = [it for it in kernels if it.startswith("reduce")]
    assert len(copies) == 3
    for copy in copies:
        assert "st.shared.v4" in copy
        assert "global.b16" not in copy
