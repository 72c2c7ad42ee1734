"""The C API beside a host that has CUDA contexts, streams and graphs of its own."""

import ctypes
import os
import subprocess
import sys
from ctypes import byref, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import pytest

from tools import BIN, assert_all_verify, drive, require

PIXELS, CHANNELS, WORKSPACE = 4096, 64, 32 << 20


class Checked:
    def __init__(self, path):
        self.library = ctypes.CDLL(str(path))

    def __getattr__(self, name):
        def call(*arguments):
            assert (status := self.library[name](*arguments)) == 0, f"{name} gave {status}"

        return call

    def make(self, name, *arguments, before=()):
        """The handle that a function writes to the parameter after those `before`."""
        getattr(self, name)(*before, byref(handle := c_void_p()), *arguments)
        return handle


class Host:
    """Sums ones over the channels, on buffers of the current context."""

    def __init__(self, has_own_context):
        self.cuda, self.conv = Checked("libcuda.so.1"), Checked(BIN.parent / "lib/libconvopt.so")
        self.device = self.conv.make("convOpenDevice", before=(b"cuda", 0))
        if has_own_context:
            self.context = self.cuda.make("cuCtxCreate_v2", 0, 0)
        else:
            self.cuda.cuCtxSetCurrent(self.cuda.make("cuDevicePrimaryCtxRetain", 0))
        self.x, self.y, self.workspace = (
            self.cuda.make("cuMemAlloc_v2", c_size_t(WORKSPACE)) for _ in range(3)
        )
        self.cuda.cuMemsetD16_v2(self.x, 0x3C00, c_size_t(WORKSPACE // 2))
        self.cuda.cuCtxSynchronize()

    def run(self, stream, channels=CHANNELS, times=1):
        line = f"convfp16 -n 1 -c {channels} -k 64 -H 64 -W 64 -y 1 -x 1 -I NHWC -O NHWC -F 1"
        problem = self.conv.make("convParseProblem", before=(line.encode(),))
        buffers = (c_void_p * 3)(self.x, self.x, self.y), c_size_t(3)
        for _ in range(times):
            self.conv.convRunProblem(
                self.device, problem, None, *buffers, self.workspace, c_int64(WORKSPACE), stream
            )

    def take_sums(self, stream):
        self.conv.convSynchronize(self.device, stream)
        sums = np.empty(PIXELS * 64, np.float16)
        self.cuda.cuMemcpyDtoH_v2(c_void_p(sums.ctypes.data), self.y, c_size_t(sums.nbytes))
        self.cuda.cuMemsetD8_v2(self.y, 0, c_size_t(sums.nbytes))
        self.cuda.cuCtxSynchronize()
        return set(sums.tolist())


def use_own_contexts():
    for _ in range(2):
        host = Host(has_own_context=True)
        for stream in (host.cuda.make("cuStreamCreate", 1), None, c_void_p(2)):
            host.run(stream)
            assert host.take_sums(stream) == {CHANNELS}
        assert host.cuda.make("cuCtxGetCurrent").value == host.context.value
        host.cuda.cuCtxDestroy_v2(host.context)
        host.conv.library.convCloseDevice(host.device)


def unload_beside_a_graph(has_own_context):
    host = Host(has_own_context)
    stream = host.cuda.make("cuStreamCreate", 1)
    host.cuda.cuStreamBeginCapture_v2(stream, 0)
    host.run(stream)
    graph = host.cuda.make("cuStreamEndCapture", before=(stream,))
    graph = host.cuda.make("cuGraphInstantiateWithFlags", graph, c_int64(0))
    # Code is unloaded while its launches are still queued.
    pause = ctypes.CDLL(None).usleep
    for channels in (128, 192, 128, 192):
        host.cuda.cuLaunchHostFunc(stream, pause, c_void_p(300_000))
        host.run(stream, channels, times=20)
    assert host.take_sums(stream) == {192}
    host.cuda.cuGraphLaunch(graph, stream)
    assert host.take_sums(stream) == {CHANNELS}


@pytest.mark.parametrize(
    "call", ["use_own_contexts()", "unload_beside_a_graph(False)", "unload_beside_a_graph(True)"]
)
def test_in_a_process_of_its_own(call):
    require("sm_80")
    subprocess.run(
        [sys.executable, "-c", f"from test_gpu_host import *; {call}"],
        env=os.environ
        | {"CONV_LOADED_LIMIT": "1", "CONV_BUILD": str(BIN.parent.resolve())}
        | {"PYTHONPATH": str(Path(__file__).parent)},
        timeout=100,
        check=True,
    )


@pytest.mark.parametrize("more", ["--solver ImplicitGemm", "--solver DirectStencil -g 64"])
def test_a_long_sum_of_equal_values_keeps_its_bound(tmp_path, more):
    require("sm_80")
    for name, value in [("x", 0.1), ("dy", 1)]:
        np.full(64 << 18, value, np.float32).tofile(tmp_path / name)
    line = f"conv -n 4 -c 64 -k 64 -H 256 -W 256 -y 1 -x 1 -F 4 -d {tmp_path}/x -D {tmp_path}/dy"
    assert_all_verify(drive([line], "--target", "sm_80", "--compute-units", 1, *more.split()))
