import math

import numpy as np
import pytest

from modules import start
from reference import correlate, random
from tools import require

BLOCK = """
!x = tensor<2x6x6x16xTYPE>
!w = tensor<16x3x3x16xTYPE>
!any = tensor<?x?x?x?xTYPE>
func.func @block(%x: !x, %w: !w, %bias: tensor<16xf32>) -> !x {
  %a = conv.forward %x, %w layouts [nhwc, khwc, nhwc] padding same : (!x, !w) -> !any
      epilogue(%sum: f32, %b = %bias : tensor<16xf32> as c) {
    %biased = arith.addf %sum, %b : f32
    %squashed = math.tanh %biased : f32
    conv.yield %squashed : f32
  }
  %y = conv.forward %a, %w layouts [nhwc, khwc, nhwc] padding same : (!any, !w) -> !x
      epilogue(%sum: f32, %skip = %x : !x as nhwc) {
    %zero = arith.constant 0.0 : f32
    %added = arith.addf %sum, %skip : f32
    %rectified = arith.maximumf %added, %zero : f32
    conv.yield %rectified : f32
  }
  return %y : !x
}
"""
POINTWISE = """
!x = tensor<1x1x50xf32>
func.func @f(%x: !x, %w: tensor<1x1x1xf32>) -> !x {
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!x, tensor<1x1x1xf32>) -> !x
      epilogue(%s: f32) { %r = math.OP %s : f32  conv.yield %r : f32 }
  return %y : !x
}
"""
SIMULATED = ["gfx803", "gfx942"]


def options_for(target):
    if target in SIMULATED:
        return "--target", target, "--simulate"
    require(target)
    return "--target", target


@pytest.mark.parametrize(("kind", "tolerance"), [("f32", 1e-4), ("f16", 2e-2), ("bf16", 0.2)])
@pytest.mark.parametrize("target", ["cpu", "sm_80", "sm_90a", *SIMULATED])
def test_a_residual_block_with_fused_epilogues(tmp_path, target, kind, tolerance):
    x, w, bias = random(2, 16, 6, 6), random(16, 16, 3, 3) / 4, random(16)
    # As people save them: transposed, column-major, float64 and big-endian.
    arrays = [
        np.asfortranarray(np.moveaxis(x, 1, -1)),
        np.moveaxis(w, 1, -1).astype(float),
        bias.astype(">f4"),
    ]
    done = start(tmp_path, BLOCK.replace("TYPE", kind), arrays, *options_for(target))
    assert done.returncode == 0, done.stderr
    hidden = np.tanh(correlate(x, w, padding=1) + bias[:, None, None])
    expected = np.maximum(correlate(hidden, w, padding=1) + x, 0)
    np.testing.assert_allclose(
        np.moveaxis(np.load(tmp_path / "y0.npy"), -1, 1), expected, atol=tolerance
    )


FUNCTIONS = {"absf": abs, "roundeven": round, "rsqrt": lambda x: x**-0.5} | {
    name: getattr(math, name)
    for name in ["ceil", "erf", "exp", "expm1", "floor", "log", "log1p", "sqrt", "tanh"]
}


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("target", ["cpu", "sm_80", *SIMULATED])
def test_each_math_function_runs_without_a_library(tmp_path, target, name):
    x = np.linspace(0.1, 5, 50, dtype=np.float32)
    done = start(
        tmp_path,
        POINTWISE.replace("OP", name),
        [x[None, None], np.ones((1, 1, 1))],
        *options_for(target),
    )
    assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(
        np.load(tmp_path / "y0.npy")[0, 0], list(map(FUNCTIONS[name], x.tolist())), rtol=1e-5
    )


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ([np.zeros((1, 50))], [], "its shape is 1x50, but the argument's is 1x1x50"),
        ([np.zeros((1, 1, 50), complex)], [], "its elements are '<c16'"),
        ([np.zeros(1)] * 3, [], "there are 3 inputs, but the function takes 2"),
        ([], ["--input", __file__], "it is not a .npy file"),
        ([], ["--entry", "g"], "no function with a conv op is named 'g'; there are f"),
        ([], ["--output", "z.npy"], "there are 2 outputs, but the function gives 1"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(tmp_path, arrays, options, message):
    done = start(tmp_path, POINTWISE.replace("OP", "exp"), arrays, *options)
    assert done.returncode == 1
    assert message in done.stderr
    assert not (tmp_path / "y0.npy").exists()


def test_a_syntax_error_gives_its_place(tmp_path):
    assert "f.mlir:5:" in start(tmp_path, POINTWISE, []).stderr
