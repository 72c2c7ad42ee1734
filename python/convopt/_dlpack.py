"""Reading an array's memory through DLPack."""

import ctypes
import functools
import math
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any, NamedTuple

# The numbers of the C API's data types.
TYPES = {
    "float32": 0,
    "float16": 1,
    "bfloat16": 2,
    "int8": 3,
    "int32": 4,
    "float8_e4m3fn": 6,
    "float8_e5m2": 7,
}
# By DLPack's type codes.
_FLOAT8S = {10: "float8_e4m3fn", 12: "float8_e5m2"}
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}

_HOST_MEMORY = (1, 3)
_CUDA_MEMORY = (2, 13)
_ROCM_MEMORY = 10
_READ_ONLY = 1
# As the protocol numbers it for CUDA. ROCm's is 0.
_DEFAULT_STREAM = 1
_FULL_ALIGNMENT = 16


class RocmGpu(int):
    """The number of an AMD GPU. A plain number is NVIDIA's, and never equals one of these."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RocmGpu) and int(self) == int(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = int.__hash__


class Layout(NamedTuple):
    """All that compiled code assumes about an array."""

    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    alignment: int


class View(NamedTuple):
    layout: Layout
    address: int
    # The number of the GPU, or None for host memory.
    gpu: int | None
    writable: bool
    # Keeps the memory alive.
    owner: Any


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("version", c_uint32 * 2),
        ("context", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


class _Exchange(ctypes.Structure):
    _fields_ = (
        ("version", c_uint32 * 2),
        ("older", c_void_p),
        ("conversions", c_void_p * 4),
        ("current_stream", ctypes.PYFUNCTYPE(ctypes.c_int, c_int32, c_int32, POINTER(c_void_p))),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def layout_at(address: int, dtype: str, shape: tuple[int, ...], strides: tuple[int, ...]) -> Layout:
    if dtype not in TYPES:
        raise TypeError(f"an array holds {dtype}, but must hold one of {', '.join(TYPES)}")
    return Layout(dtype, shape, strides, math.gcd(address, _FULL_ALIGNMENT))


@functools.lru_cache
def packed_strides(shape: tuple[int, ...], channels_last: bool = False) -> tuple[int, ...]:
    if channels_last:
        images, *pixels, channels = packed_strides((shape[0], *shape[2:], shape[1]))
        return images, channels, *pixels
    return tuple(math.prod(max(it, 1) for it in shape[dim + 1 :]) for dim in range(len(shape)))


def current_stream(array: Any) -> int | None:
    """The stream of a GPU's array, if its kind has DLPack's table of functions in version 1."""
    capsule = getattr(type(array), "__dlpack_c_exchange_api__", None)
    if type(capsule).__name__ != "PyCapsule":
        return None
    table = _Exchange.from_address(_capsule_pointer(capsule, b"dlpack_exchange_api"))
    while table.version[0] != 1:
        if not table.older:
            return None
        table = _Exchange.from_address(table.older)
    stream = c_void_p()
    if table.current_stream(*array.__dlpack_device__(), ctypes.byref(stream)):
        raise RuntimeError(f"a {type(array).__name__} does not tell its stream")
    return stream.value


def view_of(array: Any) -> View:
    if not hasattr(array, "__dlpack__"):
        raise TypeError(f"expected an array with DLPack, not {type(array).__name__}")
    memory, ordinal = array.__dlpack_device__()
    if memory in _HOST_MEMORY:
        gpu, stream = None, None
    elif memory in _CUDA_MEMORY:
        gpu, stream = ordinal, current_stream(array) or _DEFAULT_STREAM
    elif memory == _ROCM_MEMORY:
        gpu, stream = RocmGpu(ordinal), current_stream(array) or 0
    else:
        raise TypeError(
            f"an array is on DLPack device type {int(memory)}, not the CPU, CUDA or ROCm"
        )
    try:
        capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # The protocol's way to meet a producer from before version 1.
        capsule = array.__dlpack__(stream=stream)

    name = _capsule_name(capsule)
    pointer = _capsule_pointer(capsule, name)
    versioned = _VersionedTensor.from_address(pointer) if name == b"dltensor_versioned" else None
    tensor = versioned.tensor if versioned else _Tensor.from_address(pointer)
    shape = tuple(tensor.shape[: tensor.ndim])
    strides = tuple(tensor.strides[: tensor.ndim]) if tensor.strides else packed_strides(shape)
    address = (tensor.data or 0) + tensor.byte_offset
    dtype = _FLOAT8S.get(tensor.code) or f"{_KINDS.get(tensor.code, 'type')}{tensor.bits}"
    writable = not (versioned and versioned.flags & _READ_ONLY)
    return View(layout_at(address, dtype, shape, strides), address, gpu, writable, capsule)
