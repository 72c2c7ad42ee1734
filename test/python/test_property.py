"""Every applicable solver agrees with the reference on random problems."""

import collections
import itertools
import os
import random
import shutil

import pytest

from miopen_problems import FLOATS, RULES, draw_inside
from random_problems import TYPES, draw
from tools import assert_all_verify, drive_in_parallel, require

SEED = os.environ.get("CONV_SEED", "0")
DRAWS = int(os.environ.get("CONV_DRAWS", "36"))
LEAST_COVERAGE = 20
WGMMA_KINDS = ("f16", "bf16", "e4m3", "i8")
DIRECTIONS = ("fwd", "bwd_data", "bwd_weights")


def draw_lines(target, kind, count):
    rng = random.Random(f"{SEED} {target} {kind}")
    lines = [draw(rng, kind, bias=i < LEAST_COVERAGE or i % 4 == 0) for i in range(count)]
    if target == "sm_90a" and kind in WGMMA_KINDS:
        lines += [draw(rng, kind, tidy=True, bias=i % 4 == 0) for i in range(2 * count)]
    return lines


def count_cases(records):
    cases = {(record["chosen"], record["direction"], record["problem"]) for record in records}
    return collections.Counter((solver, direction) for solver, direction, _ in cases)


@pytest.mark.parametrize(
    ("target", "kind"),
    [*itertools.product(["cpu", "sm_80", "sm_90a"], TYPES), ("cpu:avx2", "f16")],
)
def test_solvers_match_the_reference(target, kind):
    require(target)
    # Planning for few units gives each persistent block several tiles of a small problem.
    records = drive_in_parallel(
        draw_lines(target, kind, DRAWS), "--target", target, "--survey", 2, "--compute-units", 5
    )
    assert_all_verify(records)

    solvers = ["ImplicitGemm", "DirectStencil"]
    if kind in FLOATS:
        solvers += ["Winograd", "TiledFft"]
    if target == "sm_90a" and kind in WGMMA_KINDS:
        solvers.append("ImplicitGemmWgmma")
    counts = count_cases(records)
    print(f"{target} {kind}: {len(records)} runs of {counts.total()} cases: {dict(counts)}")
    for served in [
        *((solver, direction) for solver in solvers for direction in DIRECTIONS),
        ("BiasSum", "bwd_bias"),
    ]:
        assert counts[served] >= LEAST_COVERAGE, served


@pytest.mark.parametrize(
    ("target", "kind", "math"),
    [
        ("sm_80", "f32", "relaxed"),
        *(
            (target, kind, "strict")
            for target in ("sm_61", "sm_70", "sm_75")
            for kind in ("f16", "i8")
        ),
        ("sm_75", "bf16", "strict"),
    ],
)
def test_tf32_and_the_instructions_of_older_chips_match_the_reference(target, kind, math):
    require(target)
    lines = draw_lines(target, kind, DRAWS)
    assert_all_verify(
        drive_in_parallel(
            lines, "--target", target, "--math", math, "--solver", "ImplicitGemm", "-b", 0
        )
    )


def test_tf32_on_wgmma_matches_the_reference():
    require("sm_90a")
    rng = random.Random(f"{SEED} tf32")
    lines = [draw(rng, "f32", tidy=i % 3 > 0) for i in range(2 * DRAWS)]
    choice = ["--math", "relaxed", "--solver", "ImplicitGemmWgmma", "--survey", 3]
    records = drive_in_parallel(
        lines, "--target", "sm_90a", *choice, "--compute-units", 5, silent=True
    )
    assert_all_verify(records)
    for direction in DIRECTIONS:
        assert count_cases(records)["ImplicitGemmWgmma", direction] >= LEAST_COVERAGE


@pytest.mark.parametrize("solver", RULES)
@pytest.mark.parametrize("target", ["cpu", "sm_90a"])
def test_miopen_solvers_match_the_reference_within_their_rules(target, solver):
    require(target)
    masks, kinds, _ = RULES[solver]
    lines = []
    for mask, kind in itertools.product(masks, kinds):
        rng, drawn = random.Random(f"{SEED} {solver} {mask} {kind}"), set()
        while len(drawn) < LEAST_COVERAGE:
            drawn.add(draw_inside(rng, solver, mask, kind))
        lines += sorted(drawn)
    records = drive_in_parallel(lines, "--target", target, "--solver", solver)
    assert_all_verify(records)
    print(f"{target} {solver}: {len(records)} cases")


@pytest.mark.parametrize("kind", FLOATS)
@pytest.mark.parametrize("target", ["cpu", "sm_80"])
def test_relaxed_winograd_stays_within_its_own_bounds(target, kind):
    require(target)
    lines = draw_lines(target, kind, 8)
    records = drive_in_parallel(
        lines,
        "--target",
        target,
        "--math",
        "relaxed",
        "--survey",
        3,
        "--algorithm",
        "Winograd",
        silent=True,
    )
    assert_all_verify(records)
    assert len(records) >= LEAST_COVERAGE


@pytest.mark.parametrize("target", ["cpu", "sm_90a"])
@pytest.mark.parametrize("algorithm", ["Winograd", "FFT"])
def test_spectra_that_do_not_fit_take_turns(target, algorithm):
    require(target)
    lines = [
        f"conv -n 7 -c 9 -k 11 -H 30 -W 29 -p 1 -q 1 -F 3 -i 1 -u {stride}" for stride in (1, 2)
    ]
    records = drive_in_parallel(
        lines, "--target", target, "--algorithm", algorithm, "--max-alloc", 4_000_000
    )
    assert_all_verify(records)
    assert all("-turns" in record["config"] for record in records)


@pytest.mark.parametrize("kind", TYPES)
def test_folded_channels_match_the_reference_on_the_cpu(kind):
    options = ["--target", "cpu", "--solver", "ImplicitGemm", "--config", "64x64x256-fold"]
    lines = draw_lines("cpu", kind, 300)
    records = drive_in_parallel(lines, *options, silent=True)
    folded = [record for record in records if "has no config" not in record.get("error", "")]
    assert_all_verify(folded)
    assert len(folded) >= LEAST_COVERAGE


def test_filters_that_meet_only_padding_give_exact_zeros():
    line = "conv -n 2 -c 3 -k 5 -H 4 -p 3 -W 2 -x 5 -v 3 -q 5 --pad_high_w 0"
    assert_all_verify(drive_in_parallel([line], "--target", "cpu", "--survey", 2))


def test_gpu_kernels_stay_inside_their_buffers():
    require("sm_90a")
    if not shutil.which("compute-sanitizer"):
        pytest.skip("needs compute-sanitizer")
    lines = [line for kind in TYPES for line in draw_lines("sm_90a", kind, 6)]
    memcheck = ["compute-sanitizer", "--tool", "memcheck", "--error-exitcode", "9"]
    records = drive_in_parallel(lines, "--target", "sm_90a", "--survey", 1, wrapper=memcheck)
    assert_all_verify(records)
    print(f"memcheck: {len(records)} runs of {len(lines)} problems")
    assert len(lines) >= 50
