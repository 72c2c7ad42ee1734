"""A weight gradient that NVIDIA's assembler gets wrong if quotients come straight from mul.hi."""

import re

import pytest

from tools import assert_all_verify, drive, require, run

# The filter's row is a quotient, and is added both to an address and to a bounds check.
LINE = (
    "convbfp16 --extended 1 -m trans -n 1 -c 13 -H 16 -W 63 -k 32 -y 3 -x 5 -p 1"
    " -I nhwc -f nhwc -O wcnh -F 4"
)
CHOICE = ("--compute-units", 5, "--solver", "ImplicitGemm", "--config", "16x128x32-split2")
on_each_target = pytest.mark.parametrize("target", ["sm_80", "sm_90a"])


@on_each_target
def test_every_high_product_is_shifted_into_its_quotient(target):
    code = run("conv-driver", "--target", target, *CHOICE, "--emit", "asm", *LINE.split()).stdout
    shifted = re.findall(r"mul\.hi\.u32\s+(%r\d+), %r\d+, (\d+);\s+shr\.u32\s+\1, \1, 1;", code)
    assert len(shifted) == code.count("mul.hi")
    # The columns are 3 rows of 5 taps of 32 channels.
    assert {round(2**33 / int(factor)) for _, factor in shifted} == {5, 5 * 32}


@on_each_target
def test_the_gradient_matches_the_reference(target):
    require(target)
    assert_all_verify(drive([LINE], "--target", target, *CHOICE))
