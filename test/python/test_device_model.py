"""The host of examples/models, on the AMD simulator, whose kernels touch device memory alone."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from modules import Function, execute, tensor
from tools import BIN

EXAMPLES = Path(__file__).parents[2] / "examples" / "models"
LLVM = Path(os.environ.get("CONV_LLVM_TOOLS", "/usr/lib/llvm-22/bin"))
SIMULATOR = {"LD_LIBRARY_PATH": str(BIN.parent / "lib/hip-sim"), "HIP_SIM_TARGET": "gfx942"}
ALL, CHANNEL = "n, c, h, w", "c, 0, 0"
pytestmark = pytest.mark.skipif(not (LLVM / "mlir-opt").exists(), reason="needs MLIR's tools")

HOST = """
import ctypes, pathlib, sys
import numpy as np
import device_host

folder, build, count = pathlib.Path(sys.argv[1]), pathlib.Path(sys.argv[2]), int(sys.argv[3])
module = device_host.Module(folder / "f.so", build, "gfx942", 1 << 20)
hip, pointer = ctypes.CDLL("libamdhip64.so.7"), ctypes.c_void_p
arrays = [np.load(folder / f"{it}.npy") for it in range(count)]
arrays.append(np.zeros_like(arrays[0]))
places = [module.allocate(it.nbytes) for it in arrays]
for place, it in zip(places, arrays):
    assert not hip.hipMemcpy(pointer(place), pointer(it.ctypes.data), pointer(it.nbytes), 1)
queue = module.function("f", [device_host.memref(at, it.shape) for at, it in zip(places, arrays)])
# A stream that is being captured allows no allocation, so no call can make a copy.
assert not hip.hipStreamBeginCapture(pointer(64), 0)
queue(64)
assert not hip.hipStreamEndCapture(pointer(64), ctypes.byref(pointer()))
assert not hip.hipMemcpy(pointer(it.ctypes.data), pointer(place), pointer(it.nbytes), 2)
np.save(folder / "ours.npy", it)
"""


def layer(f, x, shape, channels):
    """A convolution and a batch norm in f16, spelled as torch-mlir spells them."""
    w = f.rng.normal(size=(channels, shape[1], 1, 1)) / shape[1] ** 0.5
    w = f.argument(w.shape, "f16", values=w)
    shape = [shape[0], channels, *shape[2:]]
    zeros = f.linalg("fill", [f.constant("0.0", "f32")], f.empty(tensor(shape)))
    y = f.linalg("conv_2d_nchw_fchw", [x, w], zeros)
    narrow = "%r = arith.truncf %x : f32 to f16"
    y = f.generic("nchw", [ALL, ALL], [y], f.empty(tensor(shape, "f16")), narrow)
    scale = f.argument([channels], "f16", values=f.rng.uniform(0.5, 2, channels))
    for step in "arith.extf %x : f16 to f32", "math.rsqrt %x : f32":
        scale = f.generic("c", ["c", "c"], [scale], f.empty(tensor([channels])), f"%r = {step}")
    column = tensor([channels, 1, 1])
    expansion = f"[[0, 1, 2]] output_shape [{channels}, 1, 1] : {scale[1]} into {column}"
    scale = f.add(f"tensor.expand_shape {scale[0]} {expansion}", column)
    norm = """%wide = arith.extf %x : f16 to f32
        %scaled = arith.mulf %wide, %y : f32
        %r = arith.truncf %scaled : f32 to f16"""
    return f.generic("nchw", [ALL, CHANNEL, ALL], [y, scale], f.empty(y[1]), norm), shape


def test_a_block_with_its_weights_as_arguments_runs_in_device_memory(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    import device_host

    f, shape = Function(), [2, 16, 5, 5]
    y = x = f.argument(shape, "f16")
    for channels in 8, 24, 16:
        y, shape = layer(f, y, shape, channels)
    y = f.linalg("add", [y, x], f.empty(x[1]))
    text, arrays = f.text(y), [it.astype(np.float16) for it in f.arrays]
    (expected,) = execute(tmp_path, text, arrays, "--reference")

    device_host.compile_module(text, "gfx942", tmp_path / "f.so", BIN.parent, LLVM)
    command = [sys.executable, "-c", HOST, tmp_path, BIN.parent, str(len(arrays))]
    subprocess.run(command, env=os.environ | SIMULATOR | {"PYTHONPATH": EXAMPLES}, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "ours.npy"), expected, atol=0.02)


def test_resnet_comes_from_torch_mlir(tmp_path):
    pytest.importorskip("torch_mlir")
    example = [sys.executable, EXAMPLES / "on_device.py", "--build", BIN.parent, "--llvm", LLVM]
    small = ["--target=gfx942", "--batch=1", "--size=4", "--stages=1"]
    subprocess.run([*example, "compile", tmp_path, *small], check=True)
    subprocess.run([*example, "run", tmp_path], env=os.environ | SIMULATOR, check=True)
