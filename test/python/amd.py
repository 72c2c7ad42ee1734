"""Where the AMD tests run: on the simulator, or on the card that CONV_AMD_CARD names."""

import os

import pytest

from tools import drive_in_parallel

CARD = os.environ.get("CONV_AMD_CARD")
CHIPS = (
    [CARD]
    if CARD
    else os.environ.get("CONV_AMD_CHIPS", "gfx803 gfx906 gfx908 gfx942 gfx950").split()
)
SEED = os.environ.get("CONV_SEED", "0")


def run_on(chip, lines, *options, **how):
    if CARD and chip != CARD:
        pytest.skip(f"the card is no {chip}")
    where = [] if CARD else ["--simulate"]
    return drive_in_parallel(lines, "--target", chip, *where, *options, timeout=3000, **how)
