"""A thread that is bound to a device hands its runtime calls that device's memory and stream."""

import ctypes
from ctypes import byref, c_int64, c_size_t, c_void_p

import numpy as np
import pytest

from modules import optimize
from reference import correlate, random
from tools import BIN, require

LAYER = """
!x = tensor<2x3x6x6xf32>
!w = tensor<3x3x3x3xf32>
func.func @layer(%x: !x, %w: !w) -> !x {
  %y = conv.forward %x, %w layouts [nchw, kchw, nchw] padding same : (!x, !w) -> !x
  return %y : !x
}
"""
X, W = random(2, 3, 6, 6), random(3, 3, 3, 3)
library = ctypes.CDLL(str(BIN.parent / "lib" / "libconvopt.so"))
library.convGetLastError.restype = ctypes.c_char_p


@pytest.fixture
def bind():
    def to(target, workspace=None, size=0, stream=None):
        device = c_void_p()
        assert library.convOpenDevice(target.encode(), 0, byref(device)) == 0
        assert (
            library.convBindCalls(device, c_void_p(workspace), c_int64(size), c_void_p(stream)) == 0
        )
        return device

    yield to
    library.convBindCalls(None, None, c_int64(0), None)


def call_source(text, addresses):
    shapes = [it for array in (X, W, X) for it in (*array.shape, *np.array(array.strides) // 4)]
    source = text.encode()
    return library.convCallSource(
        source,
        c_size_t(len(source)),
        c_int64(hash(text)),
        (c_void_p * 3)(*addresses),
        c_size_t(3),
        (c_int64 * len(shapes))(*shapes),
        c_size_t(len(shapes)),
    )


def test_a_call_on_a_gpu_can_be_captured_from_the_bound_stream(bind):
    require("sm_80")
    torch = pytest.importorskip("torch")
    text = optimize(LAYER, "--conv-select-algorithm=target=sm_80 solver=Winograd").stdout
    tensors = [torch.tensor(it, device="cuda") for it in (X, W, X)]
    workspace, stream = torch.empty(1 << 20, device="cuda"), torch.cuda.Stream()
    torch.cuda.synchronize()
    device = bind("sm_80", workspace.data_ptr(), 4 << 20, stream.cuda_stream)
    addresses, graph = [it.data_ptr() for it in tensors], torch.cuda.CUDAGraph()
    assert call_source(text, addresses) == 0
    with torch.cuda.graph(graph, stream=stream):
        assert call_source(text, addresses) == 0
    tensors[0].mul_(2)
    graph.replay()
    np.testing.assert_allclose(tensors[2].cpu(), 2 * correlate(X, W, padding=1), atol=1e-4)
    library.convCloseDevice(device)


def test_calls_fail_once_their_device_is_closed(bind):
    y, workspace = np.zeros_like(X), np.empty(1 << 18, np.float32)
    device = bind("cpu", workspace.ctypes.data, workspace.nbytes)
    addresses = [it.ctypes.data for it in (X, W, y)]
    assert call_source(LAYER, addresses) == 0
    np.testing.assert_allclose(y, correlate(X, W, padding=1), atol=1e-5)
    library.convCloseDevice(device)
    assert call_source(LAYER, addresses) != 0
    assert b"has been closed" in library.convGetLastError()


def test_an_outlined_module_compiles_to_an_executable(bind):
    device, executable, y = bind("cpu"), c_void_p(), np.zeros_like(X)
    text = optimize(LAYER, "--conv-outline", "--conv-select-algorithm=solver=DirectStencil").stdout
    source = text.encode()
    size = c_size_t(len(source))
    assert library.convCompileModule(device, source, size, None, None, byref(executable)) == 0
    buffers, workspace = (c_void_p * 3)(*(it.ctypes.data for it in (X, W, y))), np.empty(1 << 16)
    room = c_void_p(workspace.ctypes.data), c_int64(workspace.nbytes)
    assert library.convRun(executable, buffers, c_size_t(3), *room, None) == 0
    np.testing.assert_allclose(y, correlate(X, W, padding=1), atol=1e-5)
    library.convDestroyExecutable(executable)
    library.convCloseDevice(device)
