"""Each shape of the SIMT emitter's loop agrees with the reference, under tiles that are named."""

import re

import pytest

from amd import run_on
from tools import assert_all_verify, drive_in_parallel, require, run

LAST = "-I NHWC -f NHWC -O NHWC"
ALL = "-F 7 --extended 1"
# Whole steps with masks of taps, and slabs of images in the weight gradient.
WHOLE = f"-n 4 -c 128 -H 6 -W 5 -k 128 -p 1 -q 1 {LAST}"
# Steps that straddle taps, phases, and tiles that overhang.
RAGGED = f"-n 3 -c 40 -H 7 -W 6 -k 72 -p 1 -q 1 -u 2 -v 2 {LAST}"
# One step, and then images along the side.
SHORT = f"-n 2 -c 32 -H 4 -W 4 -k 32 -y 1 -x 1 {LAST}"
FIRST = "-n 2 -c 24 -H 8 -W 8 -k 40 -y 1 -x 1"
# Stores that all rows skip in the same lanes.
MASKED = f"-n 2 -c 128 -H 1 -W 128 -k 40 -y 1 -x 1 {LAST}"
# Sixteen slabs, so that a wave's lanes check their bounds together, in and across rows of channels.
BY_WAVE = f"-n 16 -c 64 -H 5 -W 3 -k 32 -p 1 -q 1 {LAST}"
ACROSS = f"-n 16 -c 24 -H 5 -W 4 -k 40 -p 1 -q 1 -u 2 -v 2 {LAST}"
# Thirty-two, so that all of a wave's runs are at one place.
ONE_PLACE = f"-n 32 -c 64 -H 3 -W 3 -k 32 -p 1 -q 1 {LAST}"
# Loads of single elements.
NARROW = "-n 2 -c 5 -H 7 -W 9 -k 11 -p 1 -q 1"


def named(config):
    return ["--solver", "ImplicitGemm", "--config", config]


@pytest.mark.parametrize(
    ("chip", "op", "config", "layers"),
    [
        ("gfx942", "convfp16", "128x128x64", [WHOLE, ONE_PLACE]),
        ("gfx942", "convbfp16", "256x256x64", [RAGGED]),
        ("gfx942", "convfp8", "64x64x32", [RAGGED]),
        ("gfx942", "convint8", "64x64x128", [RAGGED, FIRST]),
        ("gfx942", "convbfp16", "128x64x64", [MASKED, BY_WAVE, ACROSS]),
        ("gfx1201", "convfp16", "64x64x32", [BY_WAVE, ACROSS, ONE_PLACE]),
        ("gfx950", "convbfp16", "128x128x64", [WHOLE]),
        ("gfx950", "convfp16", "64x32x32", [SHORT, FIRST, NARROW]),
        ("gfx950", "convbfp8", "64x64x64", [RAGGED]),
        ("gfx1100", "convfp16", "128x64x32", [RAGGED]),
        ("gfx1100", "convint8", "64x64x64", [RAGGED]),
        ("gfx1201", "convbfp16", "128x128x32", [WHOLE]),
        ("gfx1201", "convfp8", "64x64x64", [RAGGED]),
        ("gfx906", "convfp16", "64x64x32", [RAGGED]),
        ("gfx1030", "convint8", "64x64x64", [RAGGED]),
    ],
)
def test_on_amd(chip, op, config, layers):
    records = run_on(chip, [f"{op} {layer} {ALL}" for layer in layers], *named(config))
    assert len(records) == 3 * len(layers)
    assert_all_verify(records)


@pytest.mark.parametrize(
    ("target", "op", "config"),
    [
        ("sm_80", "convbfp16", "128x128x32"),
        ("sm_80", "convfp16", "256x128x64"),
        ("sm_80", "convint8", "128x128x64"),
        ("sm_80", "convfp8", "64x128x32"),
        ("sm_89", "convfp16", "128x256x64"),
        ("sm_89", "convfp8", "128x128x64"),
        ("sm_89", "convbfp8", "64x64x128"),
        ("sm_75", "convfp16", "128x128x32"),
        ("sm_70", "convfp16", "128x64x64"),
    ],
)
def test_on_nvidia(target, op, config):
    require(target)
    lines = [f"{op} {layer} {ALL}" for layer in (WHOLE, RAGGED, SHORT, FIRST, NARROW, ACROSS)]
    assert_all_verify(drive_in_parallel(lines, "--target", target, *named(config)))


def ptx_of(target, line, config):
    done = run("conv-driver", "--target", target, "--emit", "asm", *named(config), *line.split())
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_no_copy_is_in_flight_when_the_sums_take_over_shared_memory():
    code = ptx_of("sm_80", f"convfp16 {WHOLE} -F 1 --compute-units 1", "128x128x32")
    events = re.findall(r"cp\.async\.(?:c[ag]|commit|wait_group\s+0)|bar\.sync|st\.shared", code)
    staged = events.index("st.shared")
    last = [event.split()[0] for event in events[staged - 3 : staged]]
    assert last == ["cp.async.commit", "cp.async.wait_group", "bar.sync"]


@pytest.mark.parametrize(("op", "version"), [("convfp8", "8.4"), ("convint8", "8.0")])
def test_only_fp8_asks_for_a_newer_driver(op, version):
    assert f".version {version}\n" in ptx_of("sm_89", f"{op} {SHORT} -F 1", "64x32x64")
