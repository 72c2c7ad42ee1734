"""wgmma on inputs that threads gather, and on products regrouped for few channels."""

import collections
import os
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from random_problems import TYPES, draw
from tools import MASKS, PROCESSORS, assert_all_verify, drive, require, run

SEED = os.environ.get("CONV_SEED", "0")
DRAWS = int(os.environ.get("CONV_DRAWS", "36"))
WGMMA = ["--target", "sm_90a", "--solver", "ImplicitGemmWgmma", "--compute-units", 5]
LAST = "-I NHWC -f NHWC -O NHWC"
VOLUME = "--spatial_dim 3 --in_d 64 -H 64 -W 64 --fil_d 3 --pad_d 1 -p 1 -q 1"
DEPTHWISE = "convfp16 -n 32 -c 256 -k 256 -g 256 -H 28 -W 28 -y 31 -x 31 -p 15 -q 15"


def draw_layer(rng, kind):
    """Packed and at unit stride, with rows that meet each width of load and each kind of patch."""
    taps, layout = rng.choice([2, 3, 3, 3, 5, 7, 9, 19]), rng.choice(["NCHW", "NCHW", "NHWC"])
    groups = rng.choice([1, 1, 1, 2, 6])
    channels, filters = rng.choice([1, 3, 16, 20, 32, 96, 128]), rng.choice([1, 3, 32, 48, 136])
    if groups == 6:
        channels = filters = 1
    return (
        f"{TYPES[kind]} --extended 1 -i 1 -n {rng.choice([1, 3])} -g {groups} "
        f"-c {channels * groups} -k {filters * groups} -H {rng.choice([9, 12])} "
        f"-W {max(rng.choice([9, 14, 28, 30, 56, 64, 127, 128]), taps)} "
        f"-y {rng.choice([3, min(taps, 9)])} -x {taps} "
        f"-p {rng.choice([0, 1])} -q {rng.choice([0, taps // 2])} "
        f"-I {layout} -f {layout} -O {layout} {'--out_type bf16' if kind == 'e4m3' else ''}"
    ).strip()


def options_for(kind):
    return [*WGMMA, "--math", "relaxed" if kind == "f32" else "strict"]


def draw_runs(kind, count, each):
    """Lines with configs: of `each` families, since the model's favourites are few."""
    rng = random.Random(f"{SEED} gathers {kind}")
    lines = [
        f"{(draw_layer if i % 2 == 0 else draw)(rng, kind)} -F {rng.choice([*MASKS.values()])}"
        for i in range(count)
    ]
    runs = []
    for record in drive(lines, *options_for(kind), "--explain", "--configs", 100_000):
        families = collections.defaultdict(list)
        for solver in record.get("solvers", []):
            for it in solver.get("configs", []):
                if re.search("gather|band|stack|shift|block|diagonals|parts", it["config"]):
                    families[re.sub(r"\d|-split", "", it["config"])].append(it["config"])
        for family in rng.sample(sorted(families), min(each, len(families))):
            runs.append((record["problem"], rng.choice(families[family][:24])))
    return runs


@pytest.mark.parametrize("kind", ["f16", "bf16", "f32", "e4m3", "i8"])
def test_every_family_matches_the_reference(kind):
    require("sm_90a")
    runs = draw_runs(kind, DRAWS // 2, 3)
    with ThreadPoolExecutor(PROCESSORS) as pool:
        records = pool.map(lambda it: drive(it[:1], *options_for(kind), "--config", it[1]), runs)
        assert_all_verify([record for some in records for record in some])
    assert len(runs) >= DRAWS // 2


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
        (f"conv -n 64 -c 256 -k 64 -H 56 -W 56 -y 1 -x 1 -F 4 {LAST}", "-gatherRC"),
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
