import resource
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import convopt
from reference import correlate, random

X, W = random(2, 4, 9, 8), random(6, 4, 3, 3)


def test_forward_with_a_bias():
    bias = random(6)
    y = convopt.forward(X, W, bias, stride=2, padding=1)
    assert isinstance(y, np.ndarray)
    np.testing.assert_allclose(y, correlate(X, W, 2, 1) + bias[:, None, None], atol=1e-5)


def test_the_gradients_are_the_adjoints_of_forward():
    window = {"stride": (2, 1), "padding": [(0, 2), 1], "dilation": 2}
    y = convopt.forward(X, W, **window)
    dy = random(*y.shape)
    assert np.vdot(convopt.backward_data(dy, W, X.shape, **window), X) == pytest.approx(
        np.vdot(y, dy), rel=1e-4
    )
    assert np.vdot(convopt.backward_weights(X, dy, W.shape, **window), W) == pytest.approx(
        np.vdot(y, dy), rel=1e-4
    )


def test_the_result_keeps_channels_last():
    x = np.moveaxis(random(2, 9, 8, 4), -1, 1)
    y = convopt.forward(x, W, padding="same")
    assert np.moveaxis(y, 1, -1).flags.c_contiguous
    np.testing.assert_allclose(y, correlate(x, W, padding=1), atol=1e-5)


def test_flipped_sliced_and_broadcast_views():
    x, w = np.broadcast_to(X[0, :, 1:, ::2], (3, 4, 8, 4)), W[:, :, ::-1, ::-1]
    frame = np.zeros((3, 6, 8, 4), np.float32)
    convopt.forward(x, w, out=frame[:, :, 1:-1, 1:-1])
    np.testing.assert_allclose(
        frame, np.pad(correlate(x, w), [(0, 0), (0, 0), (1, 1), (1, 1)]), atol=1e-5
    )


def test_int8_sums_exactly_into_int32():
    x, w = (np.int8(127 * array) for array in (X, W))
    y = convopt.forward(x, w)
    assert y.dtype == np.int32
    np.testing.assert_array_equal(y, correlate(x, w))


def test_an_empty_batch_has_a_zero_weight_gradient():
    y = convopt.forward(X[:0], W)
    assert y.shape == (0, 6, 7, 6)
    assert not convopt.backward_weights(X[:0], y, W.shape, out=np.ones_like(W)).any()


@pytest.mark.parametrize(
    ("arguments", "keywords", "error", "message"),
    [
        ((X, W[:, :3]), {}, ValueError, "input has 4 channels, but filter expects 3"),
        ((X, W[0]), {}, ValueError, "w has 3 dimensions, but needs 4"),
        ((X[0, 0], W), {}, ValueError, "has 2 dimensions"),
        ((X.astype(float), W), {}, TypeError, "holds float64"),
        ((X.tolist(), W), {}, TypeError, "not list"),
        ((X, W, random(5)), {}, ValueError, "bias is 5, but the output has 6 channels"),
        ((X, W), {"stride": (1, 1, 1)}, ValueError, "stride has 3 entries"),
        ((X, W), {"stride": 1.5}, TypeError, "stride takes whole numbers"),
        ((X, W), {"groups": 2**64 + 1}, ValueError, "out of range"),
        ((X, W), {"strides": 2}, TypeError, "unexpected keyword argument 'strides'"),
        ((X, W), {"padding": "full"}, ValueError, "padding is 'full'"),
        ((X, W), {"solver": "Best"}, ValueError, "unknown solver 'Best'"),
        ((X, W), {"out": X}, ValueError, "out has the shape"),
        ((X, W), {"out": np.broadcast_to(np.float32(0), (2, 6, 7, 6))}, ValueError, "read-only"),
    ],
)
def test_bad_calls_name_their_cause(arguments, keywords, error, message):
    with pytest.raises(error, match=message):
        convopt.forward(*arguments, **keywords)


def test_each_thread_reuses_a_workspace_of_its_own():
    w = random(16, 16, 3, 3)
    images = [random(4, 16, 64, 64) * (number + 1) for number in range(4)]

    def repeat(x):
        return [convopt.forward(x, w, algorithm="winograd") for _ in range(10)]

    with ThreadPoolExecutor(len(images)) as pool:
        for x, results in zip(images, pool.map(repeat, images), strict=True):
            np.testing.assert_allclose(results, [correlate(x, w)] * 10, atol=1e-3)

    y = repeat(images[0])[0]
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    convopt.forward(images[0], w, out=y, algorithm="winograd")
    fresh_pages = resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before
    assert fresh_pages * resource.getpagesize() < y.nbytes / 10


class Exporter:
    """An array of a kind that we cannot make, as onnxruntime's is."""

    def __init__(self, array, copies=False):
        self.array, self.copies = array, copies

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **keywords):
        return (self.array.copy() if self.copies else self.array).__dlpack__(**keywords)


def test_a_workspace_needs_no_array_of_the_callers_kind():
    y = np.empty((2, 6, 7, 6), np.float32)
    convopt.forward(Exporter(X), Exporter(W), out=Exporter(y), algorithm="winograd")
    np.testing.assert_allclose(y, correlate(X, W), atol=1e-4)


def test_an_out_that_would_lose_the_result_is_refused():
    y = np.empty((2, 6, 7, 6), np.float32)
    with pytest.raises(ValueError, match="gives a copy"):
        convopt.forward(X, W, out=Exporter(y, copies=True))
    with pytest.raises(ValueError, match="read-only"):
        convopt.forward(X, W, out=pytest.importorskip("jax.numpy").asarray(y))


def test_loaded_code_is_bounded_and_comes_back(monkeypatch):
    def executable_mappings():
        lines = Path("/proc/self/maps").read_text().splitlines()
        spans = [it.split()[0].split("-") for it in lines if it.split()[1:4:2] == ["r-xp", "00:00"]]
        return sum(int(end, 16) - int(start, 16) for start, end in spans)

    monkeypatch.setenv("CONV_LOADED_LIMIT", "2")
    sizes = []
    for width in [*range(3, 23), 3]:
        x = np.ones((1, 1, width), np.float32)
        assert convopt.forward(x, x[..., :2]).tolist() == [[[2] * (width - 1)]]
        sizes.append(executable_mappings())
    assert sizes[-1] < sizes[2] + 8 * resource.getpagesize()


def test_explain_and_find():
    verdicts = convopt.explain(X, W, direction="backward_weights", math="local")
    assert "Winograd: rejected by may-mix-windows" in verdicts
    assert "ImplicitGemm: " in verdicts
    found = convopt.find(X, W, algorithm="direct")
    assert [it.solver for it in found] == ["DirectStencil"]
    assert found[0].time_us > 0
    with pytest.raises(ValueError, match="direction is 'sideways'"):
        convopt.explain(X, W, direction="sideways")


def test_passes_run_on_text():
    module = """func.func @f(%x: tensor<1x2x5xf32>, %w: tensor<3x2x2xf32>) -> tensor<1x3x4xf32> {
      %y = conv.forward %x, %w layouts [ncw, kcw, ncw]
          : (tensor<1x2x5xf32>, tensor<3x2x2xf32>) -> tensor<1x3x4xf32>
      return %y : tensor<1x3x4xf32>
    }"""
    chosen = convopt.run_passes(module, "conv-select-algorithm{target=sm_80 solver=DirectStencil}")
    assert 'solver "DirectStencil"' in chosen
    with pytest.raises(ValueError, match="'polish' does not refer to a registered pass"):
        convopt.run_passes(module, "polish")


def test_the_version_is_the_packages():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert convopt.__version__ == project["version"]
