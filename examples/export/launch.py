"""Launches what `conv-run --emit kernels` wrote, by NumPy and a GPU's driver alone."""

import argparse
import ctypes
import json
from ctypes import byref, c_char_p, c_int, c_int32, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

Record = dict[str, Any]
# NumPy has no bf16, so such a file holds the bits.
DTYPES = {"f32": "float32", "f16": "float16", "bf16": "uint16", "i8": "int8", "i32": "int32"}


class Driver:
    """CUDA's driver or HIP. They differ in names, and in how a kernel takes its arguments."""

    def __init__(self, target: str) -> None:
        self.is_cuda = target.startswith("sm_")
        self._library = ctypes.CDLL("libcuda.so.1" if self.is_cuda else "libamdhip64.so.7")
        if self.is_cuda:
            self.call("cuInit", 0)
            self.call("cuCtxSetCurrent", self.make("cuDevicePrimaryCtxRetain", 0))

    def call(self, name: str, *arguments: Any) -> None:
        if status := self._library[name](*arguments):
            raise RuntimeError(f"{name} gave {status}")

    def make(self, name: str, *arguments: Any) -> c_void_p:
        self.call(name, byref(handle := c_void_p()), *arguments)
        return handle

    def allocate(self, size: int) -> int:
        name = "cuMemAlloc_v2" if self.is_cuda else "hipMalloc"
        return self.make(name, c_size_t(max(size, 1))).value or 0

    def copy(self, to: int, source: int, size: int, *, to_device: bool) -> None:
        where = c_void_p(to), c_void_p(source), c_size_t(size)
        if self.is_cuda:
            self.call("cuMemcpyHtoD_v2" if to_device else "cuMemcpyDtoH_v2", *where)
        else:
            self.call("hipMemcpy", *where, 1 if to_device else 2)

    def load(self, code: bytes) -> c_void_p:
        return self.make("cuModuleLoadData" if self.is_cuda else "hipModuleLoadData", code)

    def launch(self, module: c_void_p, launch: Record, arguments: list[bytes]) -> None:
        prefix = "cu" if self.is_cuda else "hip"
        kernel = self.make(f"{prefix}ModuleGetFunction", module, launch["kernel"].encode())
        shape = *launch["grid"], *launch["block"], launch["shared_bytes"]
        if self.is_cuda:
            most_dynamic_shared_bytes = 8
            self.call("cuFuncSetAttribute", kernel, most_dynamic_shared_bytes, shape[-1])
            pointers = (c_char_p * len(arguments))(*arguments)
            self.call("cuLaunchKernel", kernel, *shape, None, pointers, None)
            return
        block, size = (
            ctypes.create_string_buffer(b"".join(arguments)),
            c_size_t(sum(map(len, arguments))),
        )
        marks = (c_void_p * 5)(1, ctypes.addressof(block), 2, ctypes.addressof(size), 3)
        self.call("hipModuleLaunchKernel", kernel, *shape, None, None, marks)


def encode(driver: Driver, it: Record, address: int) -> bytes:
    """The 128 bytes of a tensor map."""

    def array(kind: Any, key: str) -> Any:
        return (kind * 5)(*it[key])

    room = (c_uint64 * 32)()
    words = (c_uint64 * 16).from_buffer(room, -ctypes.addressof(room) % 128)
    if it["is_im2col"]:
        box = [array(c_int32, "lower_corner"), array(c_int32, "upper_corner"), *it["box"]]
    else:
        box = [array(c_uint32, "box")]
    driver.call(
        "cuTensorMapEncodeIm2col" if it["is_im2col"] else "cuTensorMapEncodeTiled",
        words,
        it["data_type"],
        len(it["extents"]),
        c_void_p(address),
        array(c_uint64, "extents"),
        array(c_uint64, "strides"),
        *box,
        array(c_uint32, "steps"),
        *(it[key] for key in ("interleave", "swizzle", "l2_promotion", "oob_fill")),
    )
    driver.call("cuDriverGetVersion", byref(version := c_int()))
    if it["is_small"] and version.value <= 13010:
        words[1] &= ~(1 << 21)
    return bytes(words)


def bytes_of(driver: Driver, it: Record, addresses: list[int]) -> bytes:
    if it["kind"] in ("i32", "i64"):
        return bytes((c_int32 if it["kind"] == "i32" else c_int64)(it["value"]))
    address = addresses[it["buffer"]] + it["offset"]
    return encode(driver, it["map"], address) if "map" in it else bytes(c_uint64(address))


def run(folder: Path, inputs: list[Any]) -> list[Any]:
    """Takes the function's arguments as arrays, and gives its results. All must be packed."""
    manifest = json.loads((folder / "manifest.json").read_text())
    driver, buffers = Driver(manifest["target"]), manifest["buffers"]
    arrays = [np.empty(it["extents"], DTYPES[it["type"]]) for it in buffers]
    addresses = [driver.allocate(it["bytes"]) for it in buffers]
    for it, array in zip(buffers, arrays, strict=True):
        if array.size > 1 and [array.itemsize * n for n in it["strides"]] != list(array.strides):
            raise ValueError(f"a buffer has the strides {it['strides']}, and so is not packed")
    for place, given in zip(range(sum(it["is_argument"] for it in buffers)), inputs, strict=True):
        np.copyto(arrays[place], given, casting="no")
        driver.copy(addresses[place], arrays[place].ctypes.data, given.nbytes, to_device=True)

    modules = [driver.load((folder / it["file"]).read_bytes()) for it in manifest["binaries"]]
    for launch in manifest["launches"]:
        arguments = [bytes_of(driver, it, addresses) for it in launch["arguments"]]
        driver.launch(modules[launch["binary"]], launch, arguments)

    results = sorted((it["result"], place) for place, it in enumerate(buffers) if it["result"] >= 0)
    for _, place in results:
        array = arrays[place]
        driver.copy(array.ctypes.data, addresses[place], array.nbytes, to_device=False)
    return [arrays[place] for _, place in results]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--input", action="append", default=[], help="a .npy file, in order")
    parser.add_argument("--output", action="append", default=[], help="a .npy file, in order")
    options = parser.parse_args()
    results = run(options.folder, [np.load(it) for it in options.input])
    for path, result in zip(options.output, results, strict=True):
        np.save(path, result)


if __name__ == "__main__":
    main()
