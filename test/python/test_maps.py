"""Prologues, views and sums agree with NumPy wherever they are placed, and repeat bit for bit."""

import os
import re

import numpy as np
import pytest

import amd
from modules import execute, optimize
from random_maps import Program, draw, draw_for_config, draw_for_prologues, draw_for_tails, joined
from tools import require

SEED = int(os.environ.get("CONV_SEED", "0")) * 10_000
DRAWS = int(os.environ.get("CONV_MAP_DRAWS", "24"))
STATISTICS = ("mean", "variance")
# A process takes longer to open a GPU than to run a program.
PROGRAMS_IN_A_PROCESS = 8


def options_for(target, units=2):
    # Planning for few units gives each persistent block several tiles of a small problem.
    options = [f"--target={target}", f"--compute-units={units}"]
    if not target.startswith("gfx"):
        require(target)
    elif not amd.CARD:
        options.append("--simulate")
    elif target != amd.CARD:
        pytest.skip(f"the card is no {target}")
    return options


def results_of(folder, program, *options):
    return execute(folder, program.text(), program.arrays(), *options, results=len(program.results))


def batches_of(count):
    return [
        range(count)[at:][:PROGRAMS_IN_A_PROCESS] for at in range(0, count, PROGRAMS_IN_A_PROCESS)
    ]


def assert_all_match(folder, programs, *options):
    results = iter(results_of(folder, joined(programs), *options))
    for program in programs:
        program.check([next(results) for _ in program.results])


def selected(program, target, units=2):
    selection = f"--conv-select-algorithm=target={target} compute-units={units}"
    return optimize(program.text(), selection).stdout


def placements_of(program, target):
    return re.findall(r"placement (\w+)", selected(program, target))


@pytest.mark.parametrize("seeds", batches_of(DRAWS))
@pytest.mark.parametrize("target", ["cpu", "sm_80", "sm_90a"])
def test_drawn_programs_match_numpy(tmp_path, target, seeds):
    options = options_for(target)
    assert_all_match(tmp_path, [draw(SEED + it) for it in seeds], *options)


@pytest.mark.parametrize("seeds", batches_of(DRAWS // 4))
@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
def test_drawn_programs_match_numpy_on_amd(tmp_path, target, seeds):
    options = options_for(target)
    assert_all_match(tmp_path, [draw(SEED + it + len(target) * 100) for it in seeds], *options)


DRAW_FOR = {"tail": draw_for_tails, "prologue": draw_for_prologues}
FUSIONS = {
    ("tail", "sm_90a", "ImplicitGemmWgmma"): 2 * DRAWS,
    ("tail", "sm_80", "DirectStencil"): DRAWS,
    ("tail", "gfx942", "DirectStencil"): DRAWS // 6,
    ("prologue", "sm_90a", "ImplicitGemmWgmma"): 2 * DRAWS,
    ("prologue", "sm_80", "ImplicitGemm"): DRAWS // 2,
    ("prologue", "gfx942", "ImplicitGemm"): DRAWS // 8,
}


@pytest.mark.parametrize(
    ("placement", "target", "solver", "seeds"),
    [(*it, seeds) for it, count in FUSIONS.items() for seeds in batches_of(count)],
)
def test_fused_maps_match_numpy(tmp_path, placement, target, solver, seeds):
    options = options_for(target)
    assert_all_match(tmp_path, [DRAW_FOR[placement](SEED + it, solver) for it in seeds], *options)


@pytest.mark.parametrize(("placement", "target", "solver"), FUSIONS)
def test_most_of_those_maps_are_fused(placement, target, solver):
    programs = [DRAW_FOR[placement](seed, solver) for seed in range(6)]
    assert sum(placement in placements_of(it, target) for it in programs) >= 4


@pytest.mark.parametrize(
    ("config", "units"),
    [
        *((f"128x128x64-cast{side}", units) for side in "RC" for units in (2, 4, 6)),
        ("128x128x64-cluster2", 32),
    ],
)
def test_maps_are_fused_into_clusters_of_blocks(tmp_path, config, units):
    programs = [draw_for_config(SEED + it, config) for it in range(PROGRAMS_IN_A_PROCESS)]
    chosen = selected(joined(programs), "sm_90a", units)
    assert chosen.count(f'config "{config}"') == len(programs)
    assert "placement prologue" in chosen
    assert ("placement tail" in chosen) == ("-cast" in config)
    assert_all_match(tmp_path, programs, *options_for("sm_90a", units))


@pytest.mark.parametrize("seeds", batches_of(DRAWS // 3))
def test_the_lowering_to_linalg_matches_numpy(tmp_path, seeds):
    assert_all_match(tmp_path, [draw(SEED + it) for it in seeds], "--reference")


@pytest.mark.parametrize("seed", range(2))
def test_a_host_calls_the_runtime_for_maps_and_views(tmp_path, seed):
    program = draw(SEED + seed)
    hosted = program.text() + "\nfunc.func private @hosts_own(index)"
    assert "convCallExecutable" in optimize(hosted, "--conv-pipeline=target=cpu").stdout
    count = len(program.results)
    program.check(execute(tmp_path, hosted, program.arrays(), "--target=cpu", results=count))


def far_from_zero(layout, groups, placement, filter_groups):
    """An identity filter on f16 images of mean 1,000 and deviation 1."""
    program = Program(0)
    values = (1000 + program.rng.normal(size=(4, 64, 32, 32))).astype(np.float16).astype(float)
    images = program.argument(values.shape, values=values)
    filters = np.eye(64) if filter_groups == 1 else np.ones((64, 1))
    result = program.convolution(
        "forward", images, 64, taps=1, groups=filter_groups, values=filters[..., None, None]
    )
    sums = [("in", kind, layout, groups, "f32") for kind in STATISTICS]
    unused = program.operand(values.shape, "c")
    program.results = [result, *program.map(result, unused, unused, sums, placement)]
    return program


@pytest.mark.parametrize(("layout", "groups"), [("c", None), ("nc", 8)])
@pytest.mark.parametrize(
    ("target", "placement", "filter_groups"),
    [
        ("cpu", "alone", 1),
        ("gfx942", "alone", 64),
        ("gfx942", "tail", 64),
        ("sm_90a", "tail", 64),
        ("sm_90a", "alone", 1),
        ("sm_90a", "tail", 1),
    ],
)
def test_variances_hold_far_from_zero_and_repeat(
    tmp_path, target, placement, filter_groups, layout, groups
):
    options = options_for(target)
    program = far_from_zero(layout, groups, placement, filter_groups)
    assert placements_of(program, target) == [placement]
    first, second = (results_of(tmp_path, program, *options) for _ in range(2))
    program.check(first)
    assert [it.tobytes() for it in first] == [it.tobytes() for it in second]
