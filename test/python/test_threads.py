"""The CPU's threads, as a host process sees them."""

import os
import subprocess
import sys

import pytest

from tools import BIN, run

PRELUDE = """
import ctypes, os, sys
def threads_of(library):
    count = ctypes.c_int()
    assert library.convGetThreads(ctypes.byref(count)) == 0
    return count.value
"""
RUNTIME = BIN.parent / "lib" / "libconvopt-runtime.so"


def output_of(program, *arguments, **variables):
    inherited = {name: it for name, it in os.environ.items() if not name.endswith("_THREADS")}
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + program, *arguments],
        env=inherited | {"PYTHONPATH": str(BIN.parent / "python")} | variables,
        capture_output=True,
        text=True,
        timeout=200,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize(
    ("variables", "count"),
    [
        ({}, 1),
        ({"OMP_NUM_THREADS": "5,2"}, 5),
        ({"OMP_NUM_THREADS": "many"}, 1),
        ({"OMP_NUM_THREADS": "5", "CONV_THREADS": "3"}, 3),
    ],
)
def test_the_count_follows_the_variables_and_else_the_affinity(variables, count):
    program = """
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
print(threads_of(ctypes.CDLL(sys.argv[1])))
"""
    assert output_of(program, RUNTIME, **variables) == str(count)


def test_a_bad_count_is_named():
    done = run("conv-driver", "--target", "cpu", "conv", wrapper=["env", "CONV_THREADS=two"])
    assert done.returncode != 0
    assert "CONV_THREADS is 'two', but must be a number from 1 to 4096" in done.stderr


def test_the_runtime_may_be_closed_while_its_threads_spin(tmp_path):
    saved = tmp_path / "layer.convexe"
    layer = ["conv", "-n", 4, "-c", 64, "-k", 64, "-x", 1, "-y", 1, "-H", 32, "-W", 32, "-F", 1]
    done = run("conv-driver", "--target", "cpu", *layer, "--emit", "executable", "--output", saved)
    assert done.returncode == 0, done.stderr
    program = """
import _ctypes, mmap, time
library, code = ctypes.CDLL(sys.argv[1]), open(sys.argv[2], "rb").read()
pages = [mmap.mmap(-1, 1 << 20) for _ in range(3)]
buffers = (ctypes.c_void_p * 3)(*(ctypes.addressof(ctypes.c_char.from_buffer(it)) for it in pages))
size = ctypes.c_size_t
assert library.convCallExecutable(code, size(len(code)), size(1), buffers, size(3)) == 0
_ctypes.dlclose(library._handle)
time.sleep(0.05)
print(len(os.listdir("/proc/self/task")), sys.argv[1] in open("/proc/self/maps").read())
"""
    assert output_of(program, RUNTIME.resolve(), saved, CONV_THREADS="2") == "2 True"


def test_kernels_run_on_pytorchs_team_with_the_same_bits():
    pytest.importorskip("torch")
    program = """
import signal, threading, torch, convopt
from convopt._library import library
from convopt.torch._threads import share_threads

assert share_threads()
x, w = torch.randn(4, 64, 32, 32), torch.randn(64, 64, 3, 3)
def bits():
    return convopt.forward(x, w, math="local").numpy().tobytes()

torch.set_num_threads(1)
expected = bits()
torch.set_num_threads(3)
torch.ones(1 << 20).sum()
before = set(os.listdir("/proc/self/task"))
assert threads_of(library) == 3 and bits() == expected
assert set(os.listdir("/proc/self/task")) == before

other = threading.Thread(target=lambda: print(threads_of(library), flush=True))
other.start()
other.join()

# OpenMP's own team would hang in the child.
if os.fork() == 0:
    signal.alarm(60)
    os._exit(bits() != expected)
assert os.wait()[1] == 0

torch.set_flush_denormal(True)
x.fill_(1e-30), w.fill_(1e-10)
assert not any(bits())
"""
    assert output_of(program) == "3"
