"""Ops of one function share their workspace and their kernels."""

import numpy as np
import pytest

from modules import execute
from tools import require

KIND = "tensor<2x16x8x8xf32>"
SOLVERS = ["ImplicitGemm", "DirectStencil", "Winograd"]


def network(seed, layers=12):
    """Each layer reads one earlier tensor and adds another, so lifetimes cross."""
    rng = np.random.default_rng(seed)
    lines = []
    for number in range(1, layers + 1):
        source, skip = rng.integers(max(number - 4, 0), number, 2)
        lines.append(f"""%t{number} = conv.forward %t{source}, %w layouts [nchw, kchw, nchw]
            padding same solver "{rng.choice(SOLVERS)}" : ({KIND}, !w) -> {KIND}
            epilogue(%sum: f32, %skip = %t{skip} : {KIND} as nchw) {{
          %added = arith.addf %sum, %skip : f32
          %squashed = math.tanh %added : f32
          conv.yield %squashed : f32
        }}""")
    body = "\n".join(lines)
    return f"""!w = tensor<16x16x3x3xf32>
    func.func @f(%t0: {KIND}, %w: !w) -> ({KIND}, {KIND}) {{
      {body}
      return %t{layers - 1}, %t{layers} : {KIND}, {KIND}
    }}"""


@pytest.mark.parametrize("target", ["cpu", "sm_80", "sm_90a"])
@pytest.mark.parametrize("seed", range(2))
def test_no_tensor_is_overwritten_while_it_is_needed(tmp_path, target, seed):
    require(target)
    rng = np.random.default_rng(seed)
    arrays = [rng.normal(size=(2, 16, 8, 8)), rng.normal(size=(16, 16, 3, 3)) / 16]
    ours, theirs = (
        execute(tmp_path, network(seed), arrays, how, results=2)
        for how in (f"--target={target}", "--reference")
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
