"""StableHLO and ONNX come in through torch-mlir's importers. These tests skip without it."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from modules import execute, raise_and_fuse
from reference import random

pytest.importorskip("torch_mlir")
THEIRS = Path(sys.executable).parent


def convert(tool, *arguments, stdin=None):
    command = [THEIRS / tool, *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("direction", ["forward", "data", "weights"])
@pytest.mark.parametrize(
    "window",
    [
        {"window_strides": (2, 2), "padding": "SAME", "feature_group_count": 2},
        {"window_strides": (1, 1), "padding": [(2, 1), (1, 1)], "lhs_dilation": (2, 2)},
    ],
    ids=["strided groups", "transposed"],
)
def test_jax_leaves_no_inserted_zeros(tmp_path, window, direction):
    jax = pytest.importorskip("jax")

    def forward(x, w):
        return jax.lax.conv_general_dilated(x, w, **window)

    x, w = random(2, 4, 10, 9), random(6, 4 // window.get("feature_group_count", 1), 3, 3)
    dy = random(*jax.eval_shape(forward, x, w).shape)
    function, arrays = {
        "forward": (forward, [x, w]),
        "data": (lambda w, dy: jax.vjp(forward, x, w)[1](dy)[0], [w, dy]),
        "weights": (lambda x, dy: jax.vjp(forward, x, w)[1](dy)[1], [x, dy]),
    }[direction]
    stablehlo = jax.jit(function).lower(*arrays).as_text()
    linalg = convert("torch-mlir-opt", "--stablehlo-legalize-to-linalg", stdin=stablehlo)
    raised = raise_and_fuse(linalg)
    assert raised.count("conv.forward") == 1
    assert "insert_slice" not in raised
    (ours,) = execute(tmp_path, linalg, arrays, "--target=cpu")
    with jax.default_matmul_precision("highest"):
        np.testing.assert_allclose(ours, function(*arrays), atol=1e-4)


def test_an_onnx_layer_of_unsigned_bytes_is_exact(tmp_path):
    onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
        layer (uint8[1, 3, 6, 7] x, uint8[4, 3, 3, 3] w) => (int32[1, 4, 3, 4] y)
        <uint8 of_x = {201}, uint8 of_w = {77}> {
          y = ConvInteger<pads = [1, 1, 1, 1], strides = [2, 2]>(x, w, of_x, of_w)
        }""")
    onnx.save(model, tmp_path / "layer.onnx")
    linalg = convert(
        "torch-mlir-opt",
        "--torch-onnx-to-torch-backend-pipeline",
        "--torch-backend-to-linalg-on-tensors-backend-pipeline",
        stdin=convert("torch-mlir-import-onnx", tmp_path / "layer.onnx"),
    )
    assert "linalg.conv" not in raise_and_fuse(linalg)
    rng = np.random.default_rng(0)
    x, w = (rng.integers(0, 256, shape, np.uint8) for shape in ([1, 3, 6, 7], [4, 3, 3, 3]))
    # The importer's integers have no sign.
    (ours,) = execute(tmp_path, linalg, [x.view(np.int8), w.view(np.int8)], "--target=cpu")
    (theirs,) = onnxruntime.InferenceSession(tmp_path / "layer.onnx").run(None, {"x": x, "w": w})
    np.testing.assert_array_equal(ours, theirs, strict=True)
