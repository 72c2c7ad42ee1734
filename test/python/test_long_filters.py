"""Filters of hundreds of taps and more, through long Fourier transforms."""

import os
import random
import re

import pytest

from tools import assert_all_verify, drive, drive_in_parallel, require

SEED = os.environ.get("CONV_SEED", "0")
FFT = ["--solver", "TiledFft"]


def draw_long(rng):
    taps, groups = rng.choice([70, 129, 300, 1100]), rng.choice([1, 1, 3])
    stride, dilation = rng.choice([(1, 1), (1, 1), (2, 1), (1, 2)])
    samples = dilation * taps + rng.choice([150, 511, 1300])
    layout = rng.choice(["NCHW", "NHWC"])
    return (
        f"{rng.choice(['conv', 'conv', 'convfp16'])} -i 1 -n {rng.choice([1, 3])} -g {groups} "
        f"-c {groups * rng.choice([1, 2])} -k {groups * rng.choice([1, 2])} -H 2 "
        f"-y {rng.choice([1, 2])} -W {samples} -x {taps} -v {stride} -j {dilation} "
        f"-q {rng.choice([0, taps - 1])} -I {layout} -O {layout} --beta {rng.choice([0, 0.5])}"
    )


def length_of(record):
    return int(re.search(r"-l(\d+)", record["config"])[1])


@pytest.mark.parametrize(("target", "draws"), [("cpu", 2), ("cpu:avx2", 1), ("sm_90a", 16)])
def test_long_transforms_match_the_reference(target, draws):
    require(target)
    rng = random.Random(f"{SEED} {target}")
    records = drive_in_parallel([draw_long(rng) for _ in range(draws)], "--target", target, *FFT)
    assert_all_verify(records)
    assert any(length_of(record) >= 512 for record in records)


@pytest.mark.parametrize(("target", "least"), [("cpu", 65536), ("sm_90a", 16384)])
def test_the_longest_filters_take_four_passes_or_parts(target, least):
    require(target)
    line = "conv --spatial_dim 1 -n 1 -c 1 -k 1 -W 100000 -x 50000 -F 1 -i 1"
    (record,) = drive([line], "--target", target)
    assert_all_verify([record])
    assert length_of(record) >= least


def test_long_transforms_run_on_amd():
    line = "conv --spatial_dim 1 -n 1 -c 2 -k 1 -W 1900 -x 1100 -F 1"
    (record,) = drive([line], "--target", "gfx90a", "--simulate", *FFT)
    assert_all_verify([record])
    assert length_of(record) >= 512


def test_long_spectra_that_do_not_fit_take_turns():
    line = "conv --spatial_dim 1 -n 7 -c 2 -k 2 -W 3000 -x 400 -F 1 -i 1"
    (record,) = drive([line], "--target", "cpu", "--max-alloc", 2_000_000, *FFT)
    assert_all_verify([record])
    assert length_of(record) >= 512
    assert "-turns" in record["config"]
