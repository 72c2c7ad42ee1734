"""A small host compiler: linalg goes through conv-opt and stock MLIR, to run in a GPU's memory."""

import ctypes
import math
import subprocess
from collections.abc import Callable, Sequence
from ctypes import byref, c_char_p, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

WORKSPACE_BYTES = 64 << 20
# Results become arguments, first of the layers and then of the model. The rest is freed early.
_TO_LLVM = """builtin.module(
  one-shot-bufferize{bufferize-function-boundaries
                     function-boundary-type-conversion=identity-layout-map},
  buffer-results-to-out-params{hoist-static-allocs},
  buffer-results-to-out-params{hoist-static-allocs modify-public-functions},
  buffer-deallocation-pipeline, convert-bufferization-to-memref,
  func.func(optimize-allocation-liveness), expand-strided-metadata, lower-affine,
  convert-scf-to-cf, func.func(llvm-request-c-wrappers),
  finalize-memref-to-llvm{use-generic-functions}, convert-to-llvm, reconcile-unrealized-casts)"""


def compile_module(linalg: str, target: str, library: Path, build: Path, llvm: Path) -> None:
    """Writes a shared library. Every op must be raised or fused: the rest would run on the CPU."""

    def run(tool: Path | str, *arguments: Path | str, text: str = "") -> str:
        command = [tool, *arguments]
        done = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True)
        return done.stdout

    selection = f"--conv-select-algorithm=target={target} workspace-limit={WORKSPACE_BYTES}"
    passes = "--convert-linalg-to-conv", "--conv-fuse-epilogue", selection
    calls = run(build / "bin/conv-opt", *passes, "--convert-conv-to-runtime", text=linalg)
    lowered = run(llvm / "mlir-opt", "-p", _TO_LLVM, text=calls)
    if "linalg." in lowered or "memcpy" in lowered or "memrefCopy" in lowered:
        raise ValueError("the module computes or copies something outside its convolutions")
    code = library.with_suffix(".o")
    ir = run(llvm / "mlir-translate", "--mlir-to-llvmir", text=lowered)
    run(llvm / "llc", "-O0", "--relocation-model=pic", "--filetype=obj", "-o", code, text=ir)
    arena, runtime = Path(__file__).with_name("Arena.c"), build / "lib/libconvopt-runtime.so"
    run("cc", "-O2", "-shared", "-fPIC", arena, code, runtime, "-o", library)


def memref(address: int, extents: Sequence[int]) -> Any:
    """The descriptor of a packed buffer."""
    strides = [math.prod(extents[dim + 1 :]) for dim in range(len(extents))]
    return (c_int64 * (3 + 2 * len(extents)))(address, address, 0, *extents, *strides)


class Module:
    """A compiled module, on the first device of its target."""

    def __init__(self, library: Path, build: Path, target: str, arena_bytes: int) -> None:
        self._runtime = ctypes.CDLL(str(build / "lib/libconvopt-runtime.so"))
        self._runtime.convGetLastError.restype = c_char_p
        self._runtime.convMemoryAddress.restype = c_void_p
        self._library = ctypes.CDLL(str(library.resolve()))
        self._device = c_void_p()
        self._call("convOpenDevice", target.encode(), 0, byref(self._device))
        self._workspace = c_void_p(self.allocate(WORKSPACE_BYTES))
        self._library.useArena(c_void_p(self.allocate(arena_bytes)), c_size_t(arena_bytes))

    def _call(self, name: str, *arguments: Any) -> None:
        if self._runtime[name](*arguments):
            raise RuntimeError(self._runtime.convGetLastError().decode())

    def allocate(self, size: int) -> int:
        """Device memory, which is kept until the process ends."""
        self._call("convAllocateMemory", self._device, c_int64(size), byref(memory := c_void_p()))
        return int(self._runtime.convMemoryAddress(memory))

    def function(self, name: str, memrefs: Sequence[Any]) -> Callable[[int], None]:
        """What queues a call on a stream. `memrefs` are the arguments and then the results."""
        entry = self._library[f"_mlir_ciface_{name}"]

        def queue(stream: int) -> None:
            room = self._workspace, c_int64(WORKSPACE_BYTES)
            self._call("convBindCalls", self._device, *room, c_void_p(stream))
            entry(*memrefs)

        return queue
