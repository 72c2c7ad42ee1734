"""Describing a convolution to the C API."""

import enum
import functools

from . import _library
from ._descriptor import PADDING_MODES, Descriptor, Options
from ._dlpack import TYPES, Layout, RocmGpu
from ._library import Handle, numbers


class Direction(enum.IntEnum):
    FORWARD = 0
    BACKWARD_DATA = 1
    BACKWARD_WEIGHTS = 2


class Operand(enum.IntEnum):
    X = 0
    W = 1
    Y = 2
    BIAS = 3
    SCALE = 4


# Of each direction: its two inputs, and its result.
OPERANDS = (
    (Operand.X, Operand.W, Operand.Y),
    (Operand.Y, Operand.W, Operand.X),
    (Operand.X, Operand.Y, Operand.W),
)


def _describe(direction: int, descriptor: Descriptor, layouts: dict[Operand, Layout]) -> Handle:
    axes = len(descriptor.windows)
    problem = Handle(_library.create_problem, direction, axes, destroy="convDestroyProblem")
    for axis, window in enumerate(descriptor.windows):
        _library.set_window(problem, axis, *window)
    _library.set_padding_mode(problem, PADDING_MODES.index(descriptor.padding_mode))
    _library.set_groups(problem, descriptor.groups)
    _library.set_transposed(problem, descriptor.transposed)
    _library.set_constant_filter(problem, descriptor.has_constant_filter)
    for operand, (dtype, shape, strides, alignment) in layouts.items():
        if len(shape) != (rank := 1 if operand >= Operand.BIAS else axes + 2):
            raise ValueError(
                f"{operand.name.lower()} has {len(shape)} dimensions, but needs {rank}"
            )
        _library.set_tensor(
            problem, operand, TYPES[dtype], numbers(shape), numbers(strides), alignment
        )
    return problem


def problem_of(
    direction: int, descriptor: Descriptor, layouts: tuple[Layout, ...], *, is_scaled: bool = False
) -> Handle:
    """`layouts` are those of the buffers: two inputs, any bias, any scale, and the result."""
    first, second, result = OPERANDS[direction]
    last = (Operand.SCALE, result) if is_scaled else (result,)
    operands = (first, second, Operand.BIAS)[: len(layouts) - len(last)] + last
    return _describe(direction, descriptor, dict(zip(operands, layouts, strict=True)))


def output_shape(descriptor: Descriptor, x: Layout, w: Layout) -> tuple[int, ...]:
    extents = numbers((0,) * (len(descriptor.windows) + 2))
    problem = _describe(Direction.FORWARD, descriptor, {Operand.X: x, Operand.W: w})
    _library.get_output_extents(problem, extents)
    return tuple(extents)


def options_of(options: Options) -> Handle:
    handle = Handle(_library.create_options, destroy="convDestroyOptions")
    for name, value in options:
        _library.set_option(handle, name.encode(), value.encode())
    return handle


@functools.cache
def device(gpu: int | None) -> Handle:
    target = b"cpu" if gpu is None else b"hip" if isinstance(gpu, RocmGpu) else b"cuda"
    return Handle(_library.open_device, target, gpu or 0, destroy="convCloseDevice")
