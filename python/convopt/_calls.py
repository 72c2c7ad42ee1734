"""A call on arrays: its checks, its result, and the executable that it is compiled to once."""

import functools
import warnings
from collections.abc import Sequence
from typing import Any

from . import _frameworks, _general, _library, _problems
from ._constants import Constant, array_of
from ._descriptor import Descriptor, Keywords, describe, whole
from ._dlpack import Layout, View, current_stream
from ._executables import Executable, host_workspace
from ._kept import Code
from ._library import Handle
from ._problems import Direction
from ._recent import remember

_output_shape = functools.lru_cache(1 << 14)(_problems.output_shape)
_codes_and_sizes: dict[Any, tuple[Code, bytes]] = {}
_descriptors: dict[tuple[int, str], Descriptor] = {}


@functools.cache
def _code_of(*problem: Any, is_scaled: bool) -> Code:
    return Code(functools.partial(Executable.of_problem, *problem, is_scaled=is_scaled))


def _code_and_sizes(
    gpu: int | None,
    direction: Direction,
    descriptor: Descriptor,
    layouts: tuple[Layout, ...],
    is_scaled: bool,
) -> tuple[Code, bytes]:
    if _general.ANY_SHAPES in descriptor.options:
        if sample := _general.sample_of(direction, descriptor, layouts):
            code = _code_of(gpu, direction, descriptor, sample[0], is_scaled=is_scaled)
            if code.load().takes_sizes:
                return code, sample[1]
        descriptor = descriptor._replace(options=_general.exact(descriptor.options))
        code = _code_of(gpu, direction, descriptor, layouts, is_scaled=is_scaled)
        code.load()
        cause = "no general kernel applies" if sample else "an image is empty or is not packed"
        warnings.warn(f"each size is compiled on its own, because {cause}", stacklevel=4)
    return _code_of(gpu, direction, descriptor, layouts, is_scaled=is_scaled), b""


def descriptor_of(rank: int, keywords: Keywords) -> Descriptor:
    # Keywords may hold lists, which have no hash.
    key = rank, repr(keywords)
    if key not in _descriptors:
        if not 3 <= rank <= 5:
            raise ValueError(
                f"the first array has {rank} dimensions, but needs N, C and 1 to 3 more"
            )
        descriptor = describe(rank - 2, keywords)
        # The default text of an object gives its address, which another may come to have.
        if " at 0x" in key[1]:
            return descriptor
        _descriptors[key] = descriptor
    return _descriptors[key]


def forward_shape(x: Any, w: Any, keywords: Keywords) -> tuple[int, ...]:
    first, second = _frameworks.view_of(x).layout, _frameworks.view_of(array_of(w)).layout
    return _output_shape(descriptor_of(len(first.shape), keywords), first, second)


def checked_shape(shape: Sequence[int], rank: int) -> tuple[int, ...]:
    extents = tuple(whole("the shape", extent) for extent in shape)
    if len(extents) != rank or min(extents) < 0:
        raise ValueError(f"the result cannot have the shape {extents}; it needs {rank} extents")
    return extents


def result_form(first: Layout, is_scaled: bool = False) -> tuple[str, bool]:
    """The type of a new result, and whether its channels are last."""
    dtype = first.dtype if first.dtype != "int8" else "float32" if is_scaled else "int32"
    return dtype, first.strides[1] == 1 and first.strides[-1] > 1


def launch(
    code: Code, sizes: bytes, like: Any, views: list[View], kept: Handle | None = None
) -> None:
    gpu = views[0].gpu
    stream = None if gpu is None else _frameworks.current_stream(like, gpu)
    executable, workspace = code.for_launch(stream), None
    if size := executable.workspace_bytes(sizes):
        workspace = host_workspace(size) if gpu is None else _frameworks.workspace(like, gpu, size)
    addresses = [view.address for view in views]
    # Of another framework we know neither when it frees memory, nor when it captures a graph.
    if waits := gpu is not None and stream is None:
        stream = current_stream(like)
    executable.launch(
        sizes, addresses, workspace.address if workspace else None, size, stream, kept
    )
    if waits:
        _library.synchronize(_problems.device(gpu), stream)


def call(
    direction: Direction,
    inputs: Sequence[Any],
    shape: Any,
    out: Any,
    keywords: Keywords,
    scale: Any = None,
) -> Any:
    """Runs `direction` on `inputs`, in the C API's order. Forward takes no result `shape`."""
    like, kept = inputs[0], None
    if isinstance(constant := inputs[1], Constant):
        inputs, kept = (like, constant.array, *inputs[2:]), constant.kept
    if scale is not None:
        inputs = (*inputs, scale)
    if _frameworks.is_differentiated(inputs, out):
        if scale is not None:
            raise ValueError("a call with a scale has no derivative; detach its arrays")
        from .torch import _arrays

        return _arrays.call(direction, inputs, shape, out, keywords)

    views = [_frameworks.view_of(array) for array in inputs]
    first = views[0]
    descriptor = descriptor_of(len(first.layout.shape), keywords)
    if direction == Direction.FORWARD:
        shape = _output_shape(descriptor, first.layout, views[1].layout)
    else:
        shape = checked_shape(shape, len(first.layout.shape))

    if scale is not None and views[-1].layout.shape == ():
        views[-1] = views[-1]._replace(layout=views[-1].layout._replace(shape=(1,), strides=(1,)))
    if out is None:
        out = _frameworks.empty(like, shape, *result_form(first.layout, scale is not None))
        views.append(_frameworks.view_of(out))
    else:
        views.append(_frameworks.view_to_write(out))
    if (given := views[-1].layout.shape) != shape:
        raise ValueError(f"out has the shape {given}, but the result has {shape}")
    if len({view.gpu for view in views}) > 1:
        raise ValueError("the arrays are on different devices")

    layouts = tuple([view.layout for view in views])
    if kept:
        descriptor = descriptor._replace(has_constant_filter=True)
    key = first.gpu, direction, descriptor, layouts, scale is not None
    code, sizes = _codes_and_sizes.get(key) or remember(
        _codes_and_sizes, key, _code_and_sizes(*key)
    )
    launch(code, sizes, like, views, kept)
    return out
