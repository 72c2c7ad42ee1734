"""f32 on wgmma under strict math, as three products of TF32."""

import os
import random

import pytest

import convopt
from config_families import assert_runs_verify, draw_layer, runs_of
from random_problems import draw
from tools import MASKS, require

SEED = os.environ.get("CONV_SEED", "0")
DRAWS = int(os.environ.get("CONV_DRAWS", "36"))


@pytest.mark.parametrize("solver", ["ImplicitGemmWgmma", "Winograd", "TiledFft"])
def test_three_products_keep_the_strict_bound(solver):
    require("sm_90a")
    rng = random.Random(f"{SEED} triples {solver}")
    lines = [
        f"{rng.choice([draw, draw_layer])(rng, 'f32')} -F {rng.choice([*MASKS.values()])}"
        for _ in range(DRAWS // 2)
    ]
    options = ["--target", "sm_90a", "--solver", solver, "--compute-units", 5]
    runs = runs_of(rng, options, lines, "-triple", 3)
    assert_runs_verify(options, runs)
    assert len(runs) >= len(lines) // 2


@pytest.mark.parametrize("scale", [1e-30, 1.0, 3.4e38])
def test_a_single_product_is_nearly_exact_at_any_size(scale):
    require("sm_90a")
    torch = pytest.importorskip("torch")
    x, factors = torch.linspace(0.5, 1, 64 * 128).view(1, 64, 8, 16), torch.linspace(0.51, 0.99, 64)
    x, w = (x * scale).cuda(), factors.diag()[..., None, None].cuda()
    y = convopt.forward(x, w, solver="ImplicitGemmWgmma")
    torch.testing.assert_close(y.double(), torch.conv2d(x.double(), w.double()), rtol=2e-6, atol=0)
