"""The property test of general kernels: one layer's few kernels are right at all its sizes."""

import collections
import itertools
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

import amd
from miopen_problems import FLOATS
from random_problems import TYPES, draw
from random_sizes import draw_sizes, line_at
from tools import MASKS, PROCESSORS, assert_all_verify, drive, require

SEED = os.environ.get("CONV_SEED", "0")
# For each type. They take the directions in turn.
LAYERS = int(os.environ.get("CONV_SIZED_LAYERS", "3"))
CONFIGS = int(os.environ.get("CONV_SIZED_CONFIGS", "1"))
# Planning for few units makes the classes end at sizes that the reference can afford.
OPTIONS = ("--shapes", "any", "--compute-units", 2)


def draw_layer(rng, kind, mask, target, most_products):
    """Lines of one layer, with the names of their sizes. They reach past its first class."""
    while True:
        tidy = target == "sm_90a" and rng.random() < 0.6
        line = f"{draw(rng, kind, tidy=tidy, bias=rng.random() < 0.6, packed=True)} -F {mask}"
        record = drive([line], "--target", target, *OPTIONS, "--explain", "-b", 0)[0]
        sizes = draw_sizes(rng, record, most_products)
        if {"least", "start 1"} <= {name for name, _ in sizes}:
            return {line_at(line, some): name for name, some in sizes}


def check_layers(target, kinds, *options, most_products):
    def check(drawn):
        kind, number = drawn
        rng = random.Random(f"{SEED} {target} {kind} {number}")
        lines = draw_layer(rng, kind, 1 << number % 3, target, most_products)
        flags = ("--target", target, *OPTIONS, "--survey", CONFIGS, *options)
        records = drive(list(lines), *flags, timeout=3000)
        return [record | {"size": lines[record["problem"]]} for record in records]

    with ThreadPoolExecutor(PROCESSORS) as pool:
        layers = list(pool.map(check, itertools.product(kinds, range(LAYERS))))
    records = [record for layer in layers for record in layer]
    assert_all_verify(records)
    assert not [record["problem"] for record in records if "typical_sizes" not in record]
    sizes = collections.Counter(record["size"] for record in records)
    solvers = collections.Counter(record["chosen"] for record in records)
    print(f"{target}: {len(records)} runs of {len(layers)} layers: {dict(sizes)} {dict(solvers)}")
    assert {"zero", "least", "other", "end 0", "start 1"} <= set(sizes)
    return {(record["chosen"], record["direction"]) for record in records}


@pytest.mark.parametrize("target", ["cpu", "sm_80", "sm_90a"])
def test_general_kernels_match_the_reference(target):
    require(target)
    served = check_layers(target, TYPES, most_products=4e7)
    solvers = ["ImplicitGemm", "DirectStencil", "Winograd", "TiledFft"]
    solvers += ["ImplicitGemmWgmma"] if target == "sm_90a" else []
    assert served >= {*itertools.product(solvers, MASKS), ("BiasSum", "bwd_bias")}


@pytest.mark.parametrize("chip", [amd.CARD] if amd.CARD else ["gfx942"])
def test_general_kernels_match_the_reference_on_amd(chip):
    where = [] if amd.CARD else ["--simulate"]
    served = check_layers(chip, [*FLOATS[:2], "i8"], *where, most_products=1e6)
    assert served >= set(itertools.product(["ImplicitGemm", "DirectStencil"], MASKS))


@pytest.mark.parametrize("target", ["cpu", "sm_90a"])
def test_same_padding_follows_the_remainder_of_each_size(target):
    require(target)
    layer = "convfp16 -c 8 -k 8 -y 3 -x 5 -u 2 -v 3 -z same -i 1 -I NHWC -f NHWC -O NHWC"
    lines = [line_at(layer, [2, height, width]) for height, width in [(1, 1), (6, 8), (7, 9)]]
    records = drive(lines, "--target", target, *OPTIONS)
    assert_all_verify(records)
    assert all("typical_sizes" in record for record in records)


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize(("taps", "pad"), [(19, 9), (9, 0), (9, 6)])
def test_a_long_depthwise_filter_is_right_on_both_sides_of_the_narrow_class(layout, taps, pad):
    require("sm_90a")
    layer = f"convfp16 -c 8 -k 8 -g 8 -y 9 -x {taps} -p 4 -q {pad} -i 1"
    layer += f" -I {layout} -f {layout} -O {layout}"
    lines = [line_at(layer, [40, 30, width]) for width in (11, 28, 32, 33, 72)]
    flags = "--target", "sm_90a", *OPTIONS, "--survey", 2
    records = [
        record
        for solver in ("ImplicitGemmWgmma", "DirectStencil")
        for record in drive(lines, *flags, "--solver", solver)
    ]
    assert_all_verify(records)
    assert all("typical_sizes" in record for record in records)
    assert any("-band" in record["config"] for record in records)
    assert any("-diagonals" in record["config"] for record in records)


@pytest.mark.parametrize("config", ["24x64x256", "24x64x256-swap"])
@pytest.mark.parametrize("kind", ["f32", "bf16", "i8"])
def test_the_cpus_tiles_take_parts_of_short_rows(kind, config):
    layer = f"{TYPES[kind]} -c 32 -k 40 -p 1 -q 1 -v {2 if kind == 'f32' else 1} -b 1 -F 1 -i 1"
    lines = [line_at(layer, [2, 3, width]) for width in (1, 5, 16, 17, 47)]
    records = drive(
        lines, "--target", "cpu", *OPTIONS, "--solver", "ImplicitGemm", "--config", config
    )
    assert_all_verify(records)
    assert all("typical_sizes" in record for record in records)
