"""wgmma on inputs that threads gather, and on products regrouped for few channels."""

import os
import random

import pytest

from config_families import assert_runs_verify, draw_layer, runs_of
from random_problems import TYPES, draw
from tools import MASKS, assert_all_verify, drive, require, run

SEED = os.environ.get("CONV_SEED", "0")
DRAWS = int(os.environ.get("CONV_DRAWS", "36"))
WGMMA = ["--target", "sm_90a", "--solver", "ImplicitGemmWgmma", "--compute-units", 5]
LAST = "-I NHWC -f NHWC -O NHWC"
VOLUME = "--spatial_dim 3 --in_d 64 -H 64 -W 64 --fil_d 3 --pad_d 1 -p 1 -q 1"
DEPTHWISE = "convfp16 -n 32 -c 256 -k 256 -g 256 -H 28 -W 28 -y 31 -x 31 -p 15 -q 15"


def draw_strided_layer(rng, kind):
    """With its channels first, and few enough that the phases of every axis may join them."""
    rank, stride = rng.choice([1, 2, 2, 3]), rng.choice([2, 2, 2, 3, 4])
    taps, groups = rng.choice([1, 2, 3, 3, 4, 5][: 4 if rank == 3 else 6]), rng.choice([1, 1, 2])
    windows = " ".join(
        f"--in_{axis} {rng.choice([7, 14, 16, 33, 64] if axis == 'w' else [6, 9])} "
        f"--fil_{axis} {taps} --conv_stride_{axis} {stride} --pad_{axis} {rng.randrange(taps)}"
        for axis in "dhw"[-rank:]
    )
    return (
        f"{TYPES[kind]} --extended 1 -i 1 --spatial_dim {rank} -n {rng.choice([1, 3])} -g {groups} "
        f"-c {rng.choice([3, 8, 32, 40]) * groups} -k {rng.choice([4, 24, 64]) * groups} {windows} "
        f"{'--out_type bf16' if kind == 'e4m3' else ''}"
    ).strip()


def draw_long_rows(rng, kind):
    """Rows of the result that start anywhere in a sector, and hold several tiles."""
    taps = rng.choice([1, 3])
    return (
        f"{TYPES[kind]} -i 1 -n 2 -c {rng.choice([8, 32])} -k {rng.choice([24, 64, 136])} "
        f"-H {rng.choice([1, 2])} -W {rng.choice([520, 601, 650, 700, 1023])} -y 1 -x {taps} "
        f"-q {taps // 2} -b {rng.choice([0, 1])} -F 1"
    )


def options_for(kind):
    return [*WGMMA, "--math", "relaxed" if kind == "f32" else "strict"]


def draw_runs(kind, count, each):
    rng = random.Random(f"{SEED} gathers {kind}")
    lines = [
        f"{(draw_layer if i % 2 == 0 else draw)(rng, kind)} -F {rng.choice([*MASKS.values()])}"
        for i in range(count)
    ]
    return runs_of(
        rng, options_for(kind), lines, "gather|band|stack|shift|block|diagonals|parts", each
    )


@pytest.mark.parametrize("kind", ["f16", "bf16", "f32", "e4m3", "i8"])
def test_every_family_matches_the_reference(kind):
    require("sm_90a")
    runs = draw_runs(kind, DRAWS // 2, 3)
    assert_runs_verify(options_for(kind), runs)
    assert len(runs) >= DRAWS // 2


@pytest.mark.parametrize("kind", ["f16", "f32", "i8"])
def test_woven_phases_match_the_reference(kind):
    require("sm_90a")
    rng = random.Random(f"{SEED} woven {kind}")
    lines = [f"{draw_strided_layer(rng, kind)} -F 2" for _ in range(DRAWS // 4)]
    runs = runs_of(rng, options_for(kind), lines, "weave", 3)
    assert_runs_verify(options_for(kind), runs)
    assert len(runs) >= len(lines)


@pytest.mark.parametrize("kind", ["f16", "f32"])
def test_realigned_rows_match_the_reference(kind):
    require("sm_90a")
    rng = random.Random(f"{SEED} realigned {kind}")
    lines = [draw_long_rows(rng, kind) for _ in range(DRAWS // 4)]
    runs = runs_of(rng, options_for(kind), lines, r"^\d+x(96|128|160|192|256)x.*-swap$", 2)
    assert_runs_verify(options_for(kind), runs)
    assert len(runs) >= len(lines)


def test_tf32_rows_in_registers_match_the_reference():
    require("sm_90a")
    rng = random.Random(f"{SEED} held rows")
    lines = [
        f"conv -i 1 -n {rng.choice([3, 32])} -c {rng.choice([8, 16, 40, 64, 200])} "
        f"-k {rng.choice([8, 32, 96, 136])} -H 9 -W {rng.choice([7, 12, 30])} "
        f"-y {taps} -x {taps} -p {taps // 2} -q {taps // 2} -v {rng.choice([1, 1, 2])} "
        f"-F {rng.choice([2, 4, 4])} {LAST}"
        for taps in rng.choices([1, 3, 3], k=DRAWS // 4)
    ]
    runs = runs_of(rng, options_for("f32"), lines, "^(?!.*(gatherR|repack))", 3)
    assert_runs_verify(options_for("f32"), runs)
    assert len(runs) >= len(lines)


@pytest.mark.parametrize("kind", ["f16", "f32"])
def test_what_is_offered_compiles(kind):
    runs = draw_runs(kind, 3, 2)
    assert runs
    for line, config in runs:
        flags = [*line.split(), *options_for(kind), "--config", config, "--emit", "asm"]
        done = run("conv-driver", *flags)
        assert "wgmma.mma_async" in done.stdout, f"{line} {config}: {done.stderr}"


def test_fp8_chains_of_a_single_step_stay_apart():
    require("sm_90a")
    line = f"convfp8 --out_type bf16 -n 2 -c 128 -k 32 -H 16 -W 16 -y 1 -x 1 -F 1 -i 1 {LAST}"
    assert_all_verify(drive([line], *WGMMA, "--config", "256x32x128"))


@pytest.mark.parametrize(
    ("line", "part"),
    [
        ("convbfp16 -n 1 -c 128 -k 128 -H 512 -W 512 -p 1 -q 1 -F 1", "-slide-gather"),
        ("convbfp16 -n 16 -c 128 -k 128 -H 256 -W 256 -p 1 -q 1 -F 4", "-filter-block"),
        (f"conv -n 64 -c 256 -k 64 -H 56 -W 56 -y 1 -x 1 -F 4 {LAST}", "-gatherC"),
        ("conv -n 64 -c 128 -k 128 -H 56 -W 56 -p 1 -q 1 -u 2 -v 2 -F 2", "-weave"),
        (f"convbfp16 -n 1 -c 96 -k 3 {VOLUME} -F 1", "-stack4x"),
        ("convbfp16 -n 1 -c 128 -k 3 -H 512 -W 512 -p 1 -q 1 -F 1", "-stack"),
        (f"convfp16 -n 2 -c 32 -k 32 {VOLUME} -F 4", "-shift"),
        (f"{DEPTHWISE} -F 1", "-band"),
        (f"{DEPTHWISE} -F 4", "-diagonals"),
        (f"{DEPTHWISE} -F 1 {LAST}", "-planes"),
    ],
)
def test_the_model_takes_each_form_where_it_is_meant_to(line, part):
    (record,) = drive([line], "--target", "sm_90a", "--math", "relaxed", "--explain")
    assert part in record["config"]


def test_local_math_takes_no_banded_filter():
    options = ["--target", "sm_90a", "--math", "local", "--explain", "--configs", 100_000]
    (record,) = drive([f"{DEPTHWISE} -F 1"], *options)
    configs = [it["config"] for solver in record["solvers"] for it in solver.get("configs", [])]
    assert configs
    assert not [config for config in configs if "-band" in config]
