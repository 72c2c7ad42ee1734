"""The Python module on ROCm's arrays, which lie in the simulator's memory."""

import ctypes
import os
from ctypes import POINTER, byref, c_int32, c_int64, c_size_t, c_void_p
from unittest import mock

import numpy as np
import pytest

import convopt
from convopt import _dlpack
from reference import correlate, random
from simulator import LIBRARY

ROCM, STREAM = 10, 0x5EA0


@pytest.fixture(scope="module")
def hip():
    with mock.patch.dict(os.environ, HIP_SIM_TARGET="gfx1151"):
        ctypes.CDLL(LIBRARY)
        # The runtime takes the first library of that name that the process has loaded.
        library = ctypes.CDLL(LIBRARY.name, os.RTLD_NOLOAD)
        if not hasattr(library, "hipSimTakeLaunches"):
            pytest.skip("another test has loaded the real HIP library")
        assert library.hipSetDevice(0) == 0
    return library


def launches_on(hip, stream):
    count = c_int64()
    assert hip.hipSimTakeLaunches(c_void_p(stream), byref(count)) == 0
    return count.value


def memory_of(hip, size):
    """The host can reach the simulator's memory, but kernels can reach no other."""
    start = c_void_p()
    assert hip.hipMalloc(byref(start), c_size_t(size)) == 0
    return (ctypes.c_byte * size).from_address(start.value)


class RocmArray:
    def __init__(self, hip, values):
        memory = memory_of(hip, values.nbytes)
        self.values = np.frombuffer(memory, values.dtype).reshape(values.shape)
        self.values[...] = values
        self.streams = set()

    def __dlpack_device__(self):
        return ROCM, 0

    def __dlpack__(self, *, stream, max_version):
        self.streams.add(stream)
        capsule = self.values.__dlpack__(max_version=max_version)
        address = _dlpack._capsule_pointer(capsule, b"dltensor_versioned")
        _dlpack._VersionedTensor.from_address(address).tensor.device_type = ROCM
        return capsule


@ctypes.CFUNCTYPE(ctypes.c_int, c_int32, c_int32, POINTER(c_void_p))
def current_work_stream(memory, number, stream):
    stream[0] = STREAM
    return 0 if (memory, number) == (ROCM, 0) else -1


# Version 1.3, no older table, and four conversions that are not needed.
EXCHANGE = (c_void_p * 7)(1 + (3 << 32), *[None] * 5, ctypes.cast(current_work_stream, c_void_p))
EXCHANGE_NAME = b"dlpack_exchange_api"
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


class RocmArrayWithStream(RocmArray):
    __dlpack_c_exchange_api__ = new_capsule(EXCHANGE, EXCHANGE_NAME, None)


@pytest.mark.parametrize("solver", ["ImplicitGemm", "Winograd"])
@pytest.mark.parametrize(("kind", "stream"), [(RocmArray, 0), (RocmArrayWithStream, STREAM)])
def test_dlpack_arrays_run_on_their_producers_stream(hip, kind, stream, solver):
    x, w = random(1, 8, 6, 6).astype("f2"), random(4, 8, 3, 3).astype("f2")
    arrays = [kind(hip, it) for it in (x, w, np.zeros((1, 4, 4, 4), "f2"))]
    convopt.forward(*arrays[:2], out=arrays[2], solver=solver)
    np.testing.assert_allclose(arrays[2].values, correlate(x, w), atol=3e-2)
    assert all(it.streams == {stream} for it in arrays)
    assert launches_on(hip, stream) > 0
    assert launches_on(hip, STREAM - stream) == 0


def test_arrays_of_two_makers_gpus_do_not_mix(hip):
    class CudaArray(RocmArray):
        def __dlpack_device__(self):
            return 2, 0

    x, w = RocmArray(hip, random(1, 2, 4)), CudaArray(hip, random(1, 2, 3))
    with pytest.raises(ValueError, match="different devices"):
        convopt.forward(x, w, out=RocmArray(hip, random(1, 1, 2)))


@pytest.fixture
def rocm_torch(hip, monkeypatch):
    """PyTorch's build for ROCm needs a card. So these tensors are made to look like its own."""
    torch = pytest.importorskip("torch")

    def empty_strided(shape, strides, *, dtype, device=None):
        size = dtype.itemsize * (
            1 + sum((n - 1) * it for n, it in zip(shape, strides, strict=True))
        )
        storage = torch.frombuffer(memory_of(hip, size), dtype=dtype).untyped_storage()
        return torch.tensor((), dtype=dtype).set_(storage, 0, shape, strides)

    def empty(size, *, dtype, device):
        shape = (size,) if isinstance(size, int) else size
        return empty_strided(shape, _dlpack.packed_strides(tuple(shape)), dtype=dtype)

    def on_card(tensor):
        return empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype).copy_(tensor)

    def quick_empty(shape, strides, dtype):
        return empty_strided(shape, strides, dtype=dtype)

    pytest.importorskip("convopt.torch")
    for owner, name, value in [
        (torch.version, "hip", "7.2"),
        (torch.Tensor, "is_cuda", True),
        (torch.Tensor, "get_device", lambda _: 0),
        (torch._C, "_cuda_getCurrentRawStream", lambda _: STREAM),
        (torch.cuda, "is_current_stream_capturing", lambda: False),
        (torch, "empty_strided", empty_strided),
        (torch, "empty", empty),
        (torch._C._dynamo.guards, "_empty_strided_cpu", quick_empty),
    ]:
        monkeypatch.setattr(owner, name, value, raising=False)
    return torch, on_card


def test_pytorchs_cuda_means_hip_in_its_build_for_rocm(hip, rocm_torch):
    torch, on_card = rocm_torch
    x, w = random(1, 8, 6, 6), random(4, 8, 3, 3)
    tensors = [on_card(torch.from_numpy(it)) for it in (x, w)]
    convopt.torch.report(reset=True)
    for function in convopt.forward, convopt.torch.conv2d:
        np.testing.assert_allclose(function(*tensors).numpy(), correlate(x, w), atol=1e-4)
        assert launches_on(hip, STREAM) > 0
    (entry,) = convopt.torch.report()
    assert (entry.device, entry.math, entry.fallback) == ("cuda:0", "strict", None)


def test_pytorchs_own_table_of_functions_is_read():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available() or not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
        pytest.skip("needs a GPU")
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        assert _dlpack.current_stream(torch.zeros(1, device="cuda")) == stream.cuda_stream
