"""Convolutions among other ops, or of dynamic shape, become calls of the runtime."""

import numpy as np
import pytest

from modules import execute, optimize, start
from reference import correlate, random
from tools import require

DYNAMIC = """
!x = tensor<?x3x?x?xf32>
!w = tensor<3x3x3x3xf32>
func.func @f(%x: !x, %w: !w) -> !x {
  %first = arith.constant 0 : index
  %end = arith.constant 4 : index
  %step = arith.constant 1 : index
  %y = scf.for %i = %first to %end step %step iter_args(%now = %x) -> !x {
    %next = conv.forward %now, %w layouts [nchw, kchw, nchw] strides [2, 2] padding [1, 1]
        : (!x, !w) -> !x
    scf.yield %next : !x
  }
  return %y : !x
}
"""
STRIDED = """
!w = tensor<2x3x3x3xf32>
!y = tensor<1x2x2x4xf32>
func.func @f(%all: tensor<1x3x9x9xf32>, %w: !w) -> !y {
  %x = tensor.extract_slice %all[0, 0, 1, 2] [1, 3, 4, 6] [1, 1, 2, 1]
      : tensor<1x3x9x9xf32> to tensor<1x3x4x6xf32>
  %y = conv.forward %x, %w layouts [nchw, kchw, nchw] : (tensor<1x3x4x6xf32>, !w) -> !y
  return %y : !y
}
"""
X, W = random(2, 3, 4, 3), random(3, 3, 3, 3)


@pytest.mark.parametrize("target", ["cpu", "sm_80"])
def test_one_compile_serves_the_small_shapes_of_a_dynamic_op(tmp_path, monkeypatch, target):
    require(target)
    monkeypatch.setenv("MIOPEN_LOG_LEVEL", "6")
    done = start(tmp_path, DYNAMIC, [X, W], "--target", target)
    # The images shrink to 2x2, and then stay 1x1.
    assert done.stderr.count("the kernel cache") == 3, done.stderr
    assert done.stderr.count("the kernel cache lacks") == 1, done.stderr
    expected = X
    for _ in range(4):
        expected = correlate(expected, W, stride=2, padding=1)
    np.testing.assert_allclose(np.load(tmp_path / "y0.npy"), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("target", ["cpu", "sm_80"])
def test_the_pipelines_output_runs(tmp_path, target):
    require(target)
    compiled = optimize(STRIDED, f"--conv-pipeline=target={target}").stdout
    x, w = random(1, 3, 9, 9), random(2, 3, 3, 3)
    (y,) = execute(tmp_path, compiled, [x, w])
    np.testing.assert_allclose(y, correlate(x[:, :, 1:9:2, 2:8], w), atol=1e-5)


def test_the_options_hold_at_run_time(tmp_path):
    compiled = optimize(DYNAMIC, "--conv-pipeline=algorithm=GEMM workspace-limit=8").stdout
    done = start(tmp_path, compiled, [X, W])
    assert done.returncode == 1
    assert "no solver applies" in done.stderr
    assert not (tmp_path / "y0.npy").exists()


def test_a_dynamic_argument_needs_a_file(tmp_path):
    assert "argument 0 is ?x3x?x?, so it needs an --input" in start(tmp_path, DYNAMIC, []).stderr


def test_images_that_do_not_fit_name_their_fault(tmp_path):
    text = DYNAMIC.replace("padding [1, 1]", "")
    assert "the filter spans 3, but the padded input only 1" in start(tmp_path, text, [X, W]).stderr
