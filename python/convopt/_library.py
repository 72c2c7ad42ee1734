"""The C API, through ctypes, so that one build serves every version of Python."""

import ctypes
import weakref
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

_BAD_PARAMETER = 3
_ALLOCATION_FAILED = 4
_UNSUPPORTED = 8

library = ctypes.CDLL(str(Path(__file__).with_name("libconvopt.so")))
library.convGetLastError.restype = c_char_p


def _raise_on_failure(status: Any, *_: Any) -> Any:
    if status == 0:
        return status
    kinds = {_BAD_PARAMETER: ValueError, _UNSUPPORTED: ValueError, _ALLOCATION_FAILED: MemoryError}
    raise kinds.get(status, RuntimeError)(library.convGetLastError().decode(errors="replace"))


def _checked(name: str, *parameters: Any) -> Callable[..., Any]:
    function = library[name]
    function.argtypes = parameters
    function.errcheck = _raise_on_failure
    return function


_Out = POINTER(c_void_p)
_Numbers = POINTER(c_int64)

open_device = _checked("convOpenDevice", c_char_p, c_int, _Out)
synchronize = _checked("convSynchronize", c_void_p, c_void_p)
create_problem = _checked("convCreateProblem", c_int, c_int, _Out)
set_tensor = _checked("convSetTensor", c_void_p, c_int, c_int, _Numbers, _Numbers, c_int64)
set_window = _checked("convSetWindow", c_void_p, c_int, *[c_int64] * 5)
set_groups = _checked("convSetGroups", c_void_p, c_int64)
set_transposed = _checked("convSetTransposed", c_void_p, c_int)
set_padding_mode = _checked("convSetPaddingMode", c_void_p, c_int)
get_output_extents = _checked("convGetOutputExtents", c_void_p, _Numbers)
create_options = _checked("convCreateOptions", _Out)
set_option = _checked("convSetOption", c_void_p, c_char_p, c_char_p)
compile_problem = _checked("convCompile", c_void_p, c_void_p, c_void_p, _Out)
compile_module = _checked(
    "convCompileModule", c_void_p, c_char_p, c_size_t, c_char_p, c_void_p, _Out
)
run = _checked("convRun", c_void_p, _Out, c_size_t, c_void_p, c_int64, c_void_p)
workspace_bytes = library.convWorkspaceBytes
workspace_bytes.argtypes = [c_void_p]
workspace_bytes.restype = c_int64


class Handle:
    """Owns what `create` writes to its last parameter, and passes as that pointer."""

    def __init__(self, create: Callable[..., Any], *arguments: Any, destroy: str) -> None:
        self._as_parameter_ = c_void_p()
        create(*arguments, ctypes.byref(self._as_parameter_))
        # At exit the GPU driver may be gone already.
        weakref.finalize(self, library[destroy], self._as_parameter_).atexit = False


def numbers(values: tuple[int, ...]) -> "ctypes.Array[c_int64]":
    return (c_int64 * len(values))(*values)
