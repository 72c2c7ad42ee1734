"""The CPU's kernels on what the drawn problems are too small or too random to show."""

import numpy as np
import pytest

import convopt
from tools import assert_all_verify, drive

BOUND = 2e-5


@pytest.mark.parametrize("solver", ["ImplicitGemm", "DirectStencil"])
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("terms", [1 << 13, 1 << 18, 1 << 20])
def test_a_long_sum_of_equal_values_keeps_its_bound(solver, channels_last, terms):
    def filled(value):
        if channels_last:
            return np.full((1, terms, 4), value, np.float32).transpose(0, 2, 1)
        return np.full((1, 4, terms), value, np.float32)

    for value in np.float32([0.1, 0.7, 1.3, 1 / 3]):
        dw = convopt.backward_weights(filled(value), filled(1), (4, 4, 1), solver=solver)
        assert np.abs(dw / (float(value) * terms) - 1).max() < BOUND


@pytest.mark.parametrize("target", ["cpu", "cpu:avx2"])
def test_layers_of_models_match_the_reference(target):
    """They have several steps, narrow last panels, picked lanes, and tensors to prefetch."""
    layers = [
        "-c 3 -H 224 -W 224 -k 16 -y 7 -x 7 -p 3 -q 3 -u 2 -v 2",
        "-c 3 -H 64 -W 64 -k 96 -y 4 -x 4 -u 4 -v 4",
        "-c 72 -H 56 -W 56 -k 72 -g 72 -y 5 -x 5 -p 2 -q 2 -u 2 -v 2",
        "-c 96 -H 45 -W 45 -k 96 -g 96 -y 7 -x 7 -p 3 -q 3",
        "-c 80 -H 14 -W 14 -k 200 -y 3 -x 3 -p 1 -q 1",
        "-c 600 -H 7 -W 7 -k 104 -y 1 -x 1",
    ]
    lines = [
        f"conv {layer} -n 2 -F 1 -b 1 -i 1 -I {layout} -f {layout} -O {layout}"
        for layer in layers
        for layout in ("NCHW", "NHWC")
    ]
    assert_all_verify(drive(lines, "--target", target, "--math", "local"))


def test_a_lone_narrow_lane_is_stored_at_its_own_width():
    """The last vector of each pixel holds one channel."""
    layer = "-c 4 -k 33 -x 1 -y 1 -n 1 -H 1 -W 5 -I NHWC -f NHWC -O NHWC -F 1 -i 1"
    lines = [f"convfp8 {layer} --out_type f8E5M2", f"convbfp16 {layer}", f"convfp16 {layer}"]
    choice = ["--solver", "ImplicitGemm", "--config", "24x64x256"]
    assert_all_verify(drive(lines, "--target", "cpu", *choice))
