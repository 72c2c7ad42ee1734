"""Compiling a call once, and running it on arrays."""

import ctypes
import enum
import functools
import threading
from typing import Any

from . import _frameworks, _library
from ._descriptor import PADDING_MODES, Descriptor, Keywords, describe, whole
from ._dlpack import TYPE_NAMES, Layout, View
from ._library import Handle, numbers

# A cache line, so that no vector straddles two.
_WORKSPACE_ALIGNMENT = 64
_MOST_KEPT_BYTES = 256 << 20
_this_thread = threading.local()


class Direction(enum.IntEnum):
    FORWARD = 0
    BACKWARD_DATA = 1
    BACKWARD_WEIGHTS = 2


class Operand(enum.IntEnum):
    X = 0
    W = 1
    Y = 2
    BIAS = 3


_RESULTS = (Operand.Y, Operand.X, Operand.W)
Layouts = tuple[tuple[Operand, Layout], ...]


@functools.cache
def _device(gpu: int | None) -> Handle:
    target = b"cpu" if gpu is None else b"cuda"
    return Handle(_library.open_device, target, gpu or 0, destroy="convCloseDevice")


def _problem(direction: Direction, descriptor: Descriptor, layouts: Layouts) -> Handle:
    axes = len(descriptor.windows)
    problem = Handle(_library.create_problem, direction, axes, destroy="convDestroyProblem")
    for axis, window in enumerate(descriptor.windows):
        _library.set_window(problem, axis, *window)
    _library.set_padding_mode(problem, PADDING_MODES.index(descriptor.padding_mode))
    _library.set_groups(problem, descriptor.groups)
    _library.set_transposed(problem, descriptor.transposed)
    for operand, (dtype, shape, strides, alignment) in layouts:
        if len(shape) != (rank := 1 if operand == Operand.BIAS else axes + 2):
            raise ValueError(
                f"{operand.name.lower()} has {len(shape)} dimensions, but needs {rank}"
            )
        _library.set_tensor(
            problem, operand, TYPE_NAMES.index(dtype), numbers(shape), numbers(strides), alignment
        )
    return problem


@functools.cache
def _output_shape(descriptor: Descriptor, layouts: Layouts) -> tuple[int, ...]:
    extents = numbers((0,) * (len(descriptor.windows) + 2))
    _library.get_output_extents(_problem(Direction.FORWARD, descriptor, layouts), extents)
    return tuple(extents)


# Never evicted, since a captured graph may launch an executable's kernels at any time.
@functools.cache
def _executable(
    gpu: int | None, direction: Direction, descriptor: Descriptor, layouts: Layouts
) -> Handle:
    options = Handle(_library.create_options, destroy="convDestroyOptions")
    for name, value in descriptor.options:
        _library.set_option(options, name.encode(), value.encode())
    problem = _problem(direction, descriptor, layouts)
    return Handle(
        _library.compile_problem, _device(gpu), problem, options, destroy="convDestroyExecutable"
    )


def compile_module(gpu: int | None, source: str) -> Handle:
    text = source.encode()
    arguments = _device(gpu), text, len(text), None, None
    return Handle(_library.compile_module, *arguments, destroy="convDestroyExecutable")


def _layouts(views: dict[Operand, View]) -> Layouts:
    return tuple((operand, view.layout) for operand, view in views.items())


def _workspace(like: Any, gpu: int | None, size: int) -> View:
    # A GPU's framework knows its streams and its graphs, and reuses memory. On the CPU, fresh
    # pages can cost as much as the convolution.
    is_kept = gpu is None and size <= _MOST_KEPT_BYTES
    kept: View | None = getattr(_this_thread, "workspace", None)
    if is_kept and kept and kept.layout.shape[0] >= size:
        return kept
    workspace = _frameworks.view_of(_frameworks.empty(like, "int8", (size,)))
    if is_kept:
        _this_thread.workspace = workspace
    return workspace


def run(executable: Handle, like: Any, views: list[View]) -> None:
    gpu, stream = views[0].gpu, _frameworks.current_stream(like)
    address, size = None, _library.workspace_bytes(executable)
    if size > 0:
        workspace = _workspace(like, gpu, size + _WORKSPACE_ALIGNMENT)
        address = workspace.address + -workspace.address % _WORKSPACE_ALIGNMENT
    buffers = (ctypes.c_void_p * len(views))(*(view.address for view in views))
    _library.run(executable, buffers, len(views), address, size, stream)
    if gpu is not None and stream is None:
        _library.synchronize(_device(gpu), None)


def _describe(first: View, keywords: Keywords) -> Descriptor:
    if not 3 <= (rank := len(first.layout.shape)) <= 5:
        raise ValueError(f"the first array has {rank} dimensions, but needs N, C and 1 to 3 more")
    return describe(rank - 2, keywords)


def forward_shape(x: Any, w: Any, keywords: Keywords) -> tuple[int, ...]:
    views = {Operand.X: _frameworks.view_of(x), Operand.W: _frameworks.view_of(w)}
    return _output_shape(_describe(views[Operand.X], keywords), _layouts(views))


def call(
    direction: Direction, inputs: dict[Operand, Any], shape: Any, out: Any, keywords: Keywords
) -> Any:
    """Runs `direction` on `inputs`, in the C API's order. Forward takes no result `shape`."""
    like = next(iter(inputs.values()))
    views = {operand: _frameworks.view_of(array) for operand, array in inputs.items()}
    first = next(iter(views.values()))
    rank, descriptor = len(first.layout.shape), _describe(first, keywords)
    if direction == Direction.FORWARD:
        shape = _output_shape(descriptor, _layouts(views))
    shape = tuple(whole("the shape", extent) for extent in shape)
    if len(shape) != rank or min(shape) < 0:
        raise ValueError(f"the result cannot have the shape {shape}; it needs {rank} extents")

    if out is None:
        dtype = "int32" if first.layout.dtype == "int8" else first.layout.dtype
        channels_last = first.layout.strides[1] == 1 and first.layout.strides[-1] > 1
        out = _frameworks.empty(like, dtype, shape, channels_last)
        result = _frameworks.view_of(out)
    elif not (result := _frameworks.view_of(out)).writable:
        raise ValueError("out is read-only")
    if result.layout.shape != shape:
        raise ValueError(f"out has the shape {result.layout.shape}, but the result has {shape}")
    views[_RESULTS[direction]] = result
    if any(view.gpu != first.gpu for view in views.values()):
        raise ValueError("the arrays are on different devices")

    run(_executable(first.gpu, direction, descriptor, _layouts(views)), like, list(views.values()))
    return out
