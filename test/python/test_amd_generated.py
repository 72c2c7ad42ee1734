"""The property test, on AMD's targets."""

import os
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from amd import CARD, CHIPS, SEED, run_on
from miopen_problems import RULES, draw_inside
from random_problems import TYPES, draw
from tools import MASKS, PROCESSORS, SUITE, assert_all_verify, drive, run

DRAWS = int(os.environ.get("CONV_AMD_DRAWS", "3"))


@pytest.mark.parametrize("chip", CHIPS)
def test_every_applicable_solver_matches_the_reference(chip):
    lines = []
    for kind in TYPES:
        rng = random.Random(f"{SEED} {chip} {kind}")
        lines += [draw(rng, kind, bias=i % 3 == 0) for i in range(DRAWS)]
    records = run_on(chip, lines, "--survey", 1, "--compute-units", 3)
    assert_all_verify(records)
    served = {(record["chosen"], record["direction"]) for record in records}
    solvers = ("ImplicitGemm", "DirectStencil", "Winograd", "TiledFft")
    assert served >= {(solver, direction) for solver in solvers for direction in MASKS}
    assert ("BiasSum", "bwd_bias") in served
    print(f"{chip}: {len(records)} cases")


@pytest.mark.parametrize("chip", ["gfx1100", "gfx1201"])
def test_wmma_and_the_other_kernels_of_rdna_match_the_reference(chip):
    rng = random.Random(f"{SEED} {chip}")
    lines = [draw(rng, kind, bias=True) for kind in TYPES]
    records = run_on(chip, lines, "--survey", 1, "--compute-units", 3)
    assert_all_verify(records)
    layer = "-n 1 -c 40 -H 9 -W 9 -k 72 -I NHWC -f NHWC -O NHWC -F 1"
    lines = [f"{op} {layer}" for op in ("convfp16", "convbfp16")]
    records = run_on(chip, [*lines, f"convint8 {layer}"], "--solver", "ImplicitGemm")
    assert_all_verify(records)
    assert CARD or all(record["instructions"]["matrix"] > 0 for record in records)


@pytest.mark.parametrize("solver", RULES)
@pytest.mark.parametrize("chip", CHIPS)
def test_miopen_solvers_match_the_reference_within_their_rules(chip, solver):
    masks, kinds, _ = RULES[solver]
    rng = random.Random(f"{SEED} {chip} {solver}")
    lines = [
        draw_inside(rng, solver, mask, rng.choice(kinds))
        for mask in masks
        for _ in range(DRAWS - 1)
    ]
    # Another process would take longer to start than its share of these takes.
    assert_all_verify(run_on(chip, lines, "--solver", solver, workers=1))


@pytest.mark.parametrize("chip", CHIPS)
def test_a_sum_of_three_byte_products_is_exact(chip):
    line = "convint8 -Z 1 -_ 1 -n 1 -c 68 -k 4 -W 13 -x 11 -v 2 -q 5 -F 1 --alignment 8"
    choice = ["--solver", "DirectStencil", "--config", "1x8x1x4-split32", "--compute-units", 3]
    assert_all_verify(run_on(chip, [line], *choice))


SPILL_CHIPS = ["gfx906", "gfx942", "gfx950", "gfx1100", "gfx1201"]


def faults_in(lines, chip):
    records = drive(lines, "--target", chip, "--explain")
    emit = ["--target", chip, "--emit", "asm", "--problems", "-"]
    done = run("conv-driver", *emit, stdin="\n".join(lines), timeout=3000)
    assert done.returncode == 0, done.stderr
    found = []
    for record, code in zip(records, done.stdout.split(".amdgcn_target")[1:], strict=True):
        layer = record["convolution"]
        faults = re.findall(r"\.private_segment_fixed_size: +[1-9]\d*", code)
        wants_matrices = chip != "gfx906" and layer["groups"] == 1 and layer["x"]["type"] != "f32"
        if wants_matrices and not re.search("v_mfma|v_wmma", code):
            faults.append("no matrix instruction")
        names = (record[key] for key in ("chosen", "config", "direction", "problem"))
        found += [" ".join([*faults, *names])] if faults else []
    return found


@pytest.mark.parametrize("chip", SPILL_CHIPS)
def test_both_suites_compile_without_spills_and_to_matrix_instructions(chip):
    every = int(os.environ.get("CONV_AMD_EVERY", "29"))
    text = SUITE.read_text() + SUITE.with_name("frontier.txt").read_text()
    lines = re.findall("^conv.*", text, re.MULTILINE)[SPILL_CHIPS.index(chip) % every :: every]
    batches = [lines[first::PROCESSORS] for first in range(min(PROCESSORS, len(lines)))]
    with ThreadPoolExecutor(PROCESSORS) as pool:
        faults = [it for some in pool.map(faults_in, batches, [chip] * PROCESSORS) for it in some]
    assert lines
    assert not faults, "\n".join(faults)
