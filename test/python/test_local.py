"""Under local math, a NaN reaches exactly the outputs whose windows hold it, in every config."""

import os
import random
import re

import numpy as np
import pytest

import convopt
from tools import drive, require

torch = pytest.importorskip("torch")

SEED = os.environ.get("CONV_SEED", "0")
DRAWS = int(os.environ.get("CONV_DRAWS", "36")) // 3
OPS = {torch.float32: "conv", torch.float16: "convfp16"}


def draw_layer(rng):
    groups, channels, filters = rng.choice(
        [(1, 3, 16), (1, 16, 1), (1, 24, 32), (4, 8, 8), (8, 1, 1)]
    )
    taps = [rng.choice([1, 2, 3, 3, 5]) for _ in range(2)]
    window = {
        "stride": [rng.choice([1, 2, 2, 3]) for _ in taps],
        "dilation": [rng.choice([1, 1, 2]) for _ in taps],
        "padding": [rng.choice([0, count // 2]) for count in taps],
        "groups": groups,
    }
    return (2, groups * channels, 13, 16), (groups * filters, channels, *taps), window


def line_of(dtype, x, w, window, layout, mask):
    (u, v), (dh, dw), (p, q) = window["stride"], window["dilation"], window["padding"]
    return (
        f"{OPS[dtype]} -n {x[0]} -c {x[1]} -H {x[2]} -W {x[3]} -k {w[0]} -y {w[2]} -x {w[3]} "
        f"-u {u} -v {v} -l {dh} -j {dw} -p {p} -q {q} -g {window['groups']} -F {mask} "
        f"-I {layout} -f {layout} -O {layout} --extended 1"
    )


def one_config_of_each_form(rng, line, target, math):
    (record,) = drive([line], "--target", target, "--math", math, "--explain", "--configs", 10_000)
    forms = {}
    for solver in record["solvers"]:
        for config in solver.get("configs", []):
            form = tuple(re.findall("-(?!pair|split|swap)[a-z]+", config["config"]))
            forms.setdefault((solver["name"], form), []).append(config["config"])
    return [(solver, rng.choice(configs)) for (solver, _), configs in forms.items()]


@pytest.mark.parametrize("direction", ["fwd", "bwd_data"])
@pytest.mark.parametrize(
    ("target", "dtype", "math"),
    [
        ("cpu", torch.float32, "local"),
        ("sm_90a", torch.float16, "local"),
        ("sm_90a", torch.float32, "local,relaxed"),
    ],
)
def test_nans_stay_in_their_windows(target, dtype, math, direction):
    require(target)
    rng = random.Random(f"{SEED} {target} {direction}")
    torch.manual_seed(0)
    for _ in range(DRAWS):
        x_shape, w_shape, window = draw_layer(rng)
        ones = torch.ones(w_shape)
        y_shape = torch.conv2d(torch.empty(x_shape), ones, **window).shape
        planted = torch.rand(x_shape if direction == "fwd" else y_shape) < 0.003
        if direction == "fwd":
            reached = torch.conv2d(planted.double(), ones.double(), **window) > 0
        else:
            gradient = torch.nn.grad.conv2d_input
            reached = gradient(x_shape, ones.double(), planted.double(), **window) > 0

        layout = rng.choice(["NCHW", "NHWC"])
        memory = torch.channels_last if layout == "NHWC" else torch.contiguous_format
        image, w, out = (
            it.to("cpu" if target == "cpu" else "cuda", dtype, memory_format=memory, copy=True)
            for it in (torch.where(planted, torch.nan, 1.0), ones, reached)
        )
        line = line_of(dtype, x_shape, w_shape, window, layout, 1 if direction == "fwd" else 2)
        for solver, config in one_config_of_each_form(rng, line, target, math):
            choice = {"math": math, "solver": solver, "config": config, "out": out, **window}
            if direction == "fwd":
                convopt.forward(image, w, **choice)
            else:
                convopt.backward_data(image, w, x_shape, **choice)
            assert torch.equal(out.isnan().cpu(), reached), (line, solver, config)


def test_sums_of_squares_are_not_negative_and_zeros_stay_zero():
    x = np.random.default_rng(0).standard_normal((2, 64, 40, 40), np.float32) ** 2
    x[..., 17:] = 0
    y = convopt.forward(x, np.ones((64, 64, 3, 3), np.float32), math="local")
    assert (y[..., :17] > 0).all()
    assert (y[..., 17:] == 0).all()


@pytest.mark.parametrize(
    ("target", "solver"), [("cpu", "TiledFft"), ("gfx906", "ConvBinWinograd3x3U")]
)
def test_transforms_are_refused_by_name(target, solver):
    line = "conv -n 2 -c 32 -k 32 -H 16 -W 16 -p 1 -q 1 -F 1"
    (record,) = drive([line], "--target", target, "--math", "local", "--explain")
    (verdict,) = (it for it in record["solvers"] if it["name"] == solver)
    assert verdict["reason"].startswith("may-mix-windows")
    assert "Winograd" not in record["chosen"]
