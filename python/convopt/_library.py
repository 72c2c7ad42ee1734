"""The C API, through ctypes, so that one build serves every version of Python."""

import ctypes
import weakref
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

_BAD_PARAMETER = 3
_ALLOCATION_FAILED = 4
_UNSUPPORTED = 8

library = ctypes.CDLL(str(Path(__file__).with_name("libconvopt.so.0")))


def _unchecked(name: str, result: Any, *parameters: Any) -> Any:
    function = library[name]
    function.restype, function.argtypes = result, parameters
    return function


_last_error = _unchecked("convGetLastError", c_char_p)


def error_of(status: int) -> Exception:
    kinds = {_BAD_PARAMETER: ValueError, _UNSUPPORTED: ValueError, _ALLOCATION_FAILED: MemoryError}
    return kinds.get(status, RuntimeError)(_last_error().decode(errors="replace"))


def _checked(name: str, *parameters: Any) -> Callable[..., None]:
    function = _unchecked(name, c_int, *parameters)

    def call(*arguments: Any) -> None:
        if status := function(*arguments):
            raise error_of(status)

    return call


class Solution(ctypes.Structure):
    _fields_ = (
        ("solver", c_int64),
        ("algorithm", c_int),
        ("is_measured", c_int),
        ("time_us", c_double),
        ("workspace_bytes", c_int64),
    )


class Binary(ctypes.Structure):
    _fields_ = (("format", c_char_p), ("bytes", c_void_p), ("count", c_size_t))


class Quantization(ctypes.Structure):
    _fields_ = (("is_unsigned", c_int), ("zero_points", c_int64))


_Writer = ctypes.CFUNCTYPE(None, c_void_p, c_size_t, c_void_p)
_Out = POINTER(c_void_p)
_Numbers = POINTER(c_int64)

open_device = _checked("convOpenDevice", c_char_p, c_int, _Out)
synchronize = _checked("convSynchronize", c_void_p, c_void_p)
create_problem = _checked("convCreateProblem", c_int, c_int, _Out)
set_tensor = _checked("convSetTensor", c_void_p, c_int, c_int, _Numbers, _Numbers, c_int64)
set_window = _checked("convSetWindow", c_void_p, c_int, *[c_int64] * 5)
set_groups = _checked("convSetGroups", c_void_p, c_int64)
set_constant_filter = _checked("convSetConstantFilter", c_void_p, c_int)
create_kept_filter = _checked("convCreateKeptFilter", c_void_p, _Out)
kept_bytes = _unchecked("convKeptBytes", c_int64, c_void_p)
set_transposed = _checked("convSetTransposed", c_void_p, c_int)
set_padding_mode = _checked("convSetPaddingMode", c_void_p, c_int)
get_output_extents = _checked("convGetOutputExtents", c_void_p, _Numbers)
create_options = _checked("convCreateOptions", _Out)
set_option = _checked("convSetOption", c_void_p, c_char_p, c_char_p)
compile_problem = _checked("convCompile", c_void_p, c_void_p, c_void_p, _Out)
compile_module = _checked(
    "convCompileModule", c_void_p, c_char_p, c_size_t, c_char_p, c_void_p, _Out
)
allocate_memory = _checked("convAllocateMemory", c_void_p, c_int64, _Out)
explain = _checked("convExplain", c_void_p, c_void_p, c_void_p, _Writer, c_void_p)
find = _checked("convFind", *[c_void_p] * 3, c_int, c_size_t, POINTER(Solution), POINTER(c_size_t))
list_kernels = _checked("convListKernels", c_void_p, _Writer, c_void_p)
save_executable = _checked("convSaveExecutable", c_void_p, _Writer, c_void_p)
run_passes = _checked("convRunPasses", c_char_p, c_size_t, c_char_p, _Writer, c_void_p)
parse_problem = _checked("convParseProblem", c_char_p, _Out)
list_problems = _checked("convListProblems", c_char_p, c_size_t, _Writer, c_void_p)
list_record_files = _checked("convListRecordFiles", *[c_void_p] * 3, _Writer, c_void_p)
get_solutions = _checked(
    "convGetSolutions", *[c_void_p] * 3, c_size_t, POINTER(Solution), POINTER(c_size_t)
)
build_name = _unchecked("convBuildName", c_char_p)
cache_directory = _unchecked("convCacheDirectory", c_char_p, c_void_p)
device_target = _unchecked("convDeviceTarget", c_char_p, c_void_p)
compile_quantized = _checked(
    "convCompileQuantized", c_void_p, c_void_p, *[Quantization] * 3, c_void_p, _Out
)
compile_ahead = _checked(
    "convCompileAhead", c_char_p, c_char_p, c_size_t, c_char_p, c_void_p, _Writer, c_void_p
)
create_manifest = _checked("convCreateManifest", c_char_p, c_size_t, _Numbers, c_size_t, _Out)
write_manifest = _checked("convWriteManifest", c_void_p, _Writer, c_void_p)
manifest_binary = _unchecked("convManifestBinary", POINTER(Binary), c_void_p, c_size_t)
memory_address = _unchecked("convMemoryAddress", c_void_p, c_void_p)
solver_name = _unchecked("convSolverName", c_char_p, c_int64)
version = _unchecked("convVersion", c_char_p)
takes_sizes = _unchecked("convTakesSizes", c_int, c_void_p)
count_variants = _unchecked("convCountVariants", c_int64, c_void_p)
get_sized_workspace = _checked("convGetSizedWorkspace", c_void_p, c_char_p, c_size_t, _Numbers)
# On the path of every call, so its buffers come as packed bytes and its caller checks its status.
_Buffers = c_char_p, c_size_t, c_void_p, c_int64, c_void_p
run = _unchecked("convRun", c_int, c_void_p, *_Buffers)
_Sizes = c_char_p, c_size_t, c_void_p
run_sized = _unchecked("convRunSized", c_int, c_void_p, *_Sizes, *_Buffers)
run_keeping = _unchecked("convRunKeeping", c_int, c_void_p, c_void_p, *_Sizes, *_Buffers)


class Handle:
    """Owns what `create` writes to its last parameter, and passes as that pointer."""

    def __init__(self, create: Callable[..., Any], *arguments: Any, destroy: str) -> None:
        self._as_parameter_ = self.pointer = c_void_p()
        create(*arguments, ctypes.byref(self.pointer))
        # At exit the GPU driver may be gone already.
        weakref.finalize(self, library[destroy], self.pointer).atexit = False


def numbers(values: tuple[int, ...]) -> "ctypes.Array[c_int64]":
    return (c_int64 * len(values))(*values)


def bytes_of(function: Callable[..., None], *arguments: Any) -> bytes:
    """What a function of the API gives to the writer that is its last but one parameter."""
    parts: list[bytes] = []
    write = _Writer(lambda start, count, _: parts.append(ctypes.string_at(start, count)))
    function(*arguments, write, None)
    return b"".join(parts)


def text_of(function: Callable[..., None], *arguments: Any) -> str:
    return bytes_of(function, *arguments).decode()
