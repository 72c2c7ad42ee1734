"""Choices that only a timing on Hopper can confirm. The GPU must be otherwise idle."""

import pytest

from tools import MASKS, assert_all_verify, drive, require, suite_records


@pytest.fixture(autouse=True)
def hopper():
    require("sm_90a")


def timed(lines, *options):
    records = drive(lines, "--target", "sm_90a", *options)
    assert_all_verify(records)
    return records


def test_a_small_grid_after_another_launch_uses_every_multiprocessor():
    """Its 128 blocks would take twice as long as the split's 512 if they shared multiprocessors."""
    line = "conv -n 1 -c 512 -H 10 -W 42 -k 512 -y 3 -x 3 -p 1 -q 1 -F 1 -i 50"
    whole, split = (
        timed([line], "--solver", "Winograd", "--config", f"64x128x16-f2.3x2.3{suffix}")[0]
        for suffix in ("", "-split4")
    )
    assert whole["time_us"] < 1.4 * split["time_us"]


def test_find_measures_what_a_later_run_takes(tmp_path):
    line = "convfp16 -n 1 -c 64 -H 56 -W 56 -k 64 -y 3 -x 3 -p 1 -q 1 -I NHWC -f NHWC -O NHWC -F 1"
    [found] = timed([line], "--cache-dir", tmp_path, "-S", -1, "-i", 100)
    assert found["measured_us"] == pytest.approx(found["time_us"], rel=0.25)


@pytest.mark.parametrize(
    ("size", "channels", "winner"), [(3, {256, 512}, "Winograd"), (5, {32, 64}, "TiledFft")]
)
def test_transforms_are_chosen_and_beat_implicit_gemm_in_f32(size, channels, winner):
    lines = [
        f"{record['problem'].removesuffix(' -F 0')} -F {MASKS[record['direction']]}"
        for record in suite_records("sm_90a")
        if (w := record["convolution"]["w"])["type"] == "f32"
        and w["shape"][1] in channels
        and w["shape"][2] == size
    ]
    assert len(lines) >= 6
    direct = timed(lines, "--solver", "ImplicitGemm", "-i", 3)
    for chosen, rival in zip(timed(lines, "-i", 3), direct, strict=True):
        print(f"{chosen['time_us']:.0f} us against {rival['time_us']:.0f}: {chosen['problem']}")
        assert chosen["chosen"] == winner
        assert chosen["time_us"] < rival["time_us"]
