"""A convolution on tensors of fixed layouts, or of any size: compiled once, and launched often."""

import functools
import operator
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import torch
from torch.autograd import profiler

from .. import _general
from .._descriptor import Options
from .._dlpack import Layout
from .._executables import Executable, host_workspace
from .._frameworks import view_of
from .._kept import Code
from .._library import Handle
from .._problems import OPERANDS, Direction, Operand
from . import _source, _strides
from ._math import math_of
from ._window import Window

compilers = ThreadPoolExecutor(len(os.sched_getaffinity(0)), "convopt")


class Work(NamedTuple):
    """Its buffers are two inputs, the operands of its prologue, those of its epilogue or else its
    bias, those of its map, the map's sums, and the result."""

    direction: int
    window: Window
    # Scalar ops on %sum and on %e0, %e1 and so on, up to the yield.
    epilogue: str = ""
    # For each operand of the epilogue: the result's dimension that each of its own runs along.
    operand_dims: tuple[tuple[int | None, ...], ...] = ()
    # The names of the ops that the epilogue stands for.
    fusions: tuple[str, ...] = ()
    options: Options = ()
    # The fields of a `_source.Map` that follows the epilogue, if there is one.
    map: tuple[Any, ...] = ()
    # Those of a `_source.Prologue` on the first input, if there is one.
    prologue: tuple[Any, ...] = ()
    has_constant_filter: bool = False
    # The operand of the epilogue that the result holds at first. It has no buffer of its own.
    overwritten: int | None = None

    def at_any_size(self) -> "Work":
        return self._replace(options=(*self.options, _general.ANY_SHAPES))

    def is_general(self) -> bool:
        """A map and a prologue are written for the sizes that they have."""
        return _general.ANY_SHAPES in self.options and not self.map and not self.prologue


class Layer:
    """If it takes any shapes, `layouts` are those of a sample."""

    def __init__(self, work: Work, layouts: tuple[Layout, ...], gpu: int | None, math: str) -> None:
        self.work, self.layouts, self.gpu = work, layouts, gpu
        self.options = tuple(({"math": math} | dict(work.options)).items())
        self.calls = 0
        self.code = Code(self._build)

    def _build(self) -> Executable:
        work = self.work
        if not (work.prologue or work.epilogue or work.map):
            descriptor = work.window.descriptor(self.options)
            descriptor = descriptor._replace(has_constant_filter=work.has_constant_filter)
            return Executable.of_problem(self.gpu, work.direction, descriptor, self.layouts)
        source = _source.module_of(work, self.layouts)
        return Executable.of_module(self.gpu, source, self.options, len(self.layouts))

    def launch(self, addresses: Sequence[int], sizes: bytes, kept: Handle | None = None) -> None:
        gpu, address = self.gpu, None
        stream = None if gpu is None else torch._C._cuda_getCurrentRawStream(gpu)
        executable = self.code.for_launch(stream)
        if size := executable.workspace_bytes(sizes):
            if gpu is None:
                memory = host_workspace(size)
                address = memory.address
            else:
                workspace = torch.empty(size, dtype=torch.uint8, device=gpu)
                address = workspace.data_ptr()
        if profiler._is_profiler_enabled:
            with profiler.record_function(
                f"convopt::{Direction(self.work.direction).name.lower()}"
            ):
                executable.launch(sizes, addresses, address, size, stream, kept)
        else:
            executable.launch(sizes, addresses, address, size, stream, kept)
        self.calls += 1


layers: dict[Any, Layer] = {}


def layer_of(work: Work, layouts: tuple[Layout, ...], gpu: int | None, math: str) -> Layer:
    key = work, layouts, gpu, math
    return layers.get(key) or layers.setdefault(key, Layer(*key))


class Sized(NamedTuple):
    layer: Layer
    sizes: bytes


def compiled(work: Work, layouts: tuple[Layout, ...], gpu: int | None, math: str) -> Sized:
    """The general layer, if the work asks for one and there is one, and else the exact one."""
    if work.is_general():
        descriptor = work.window.descriptor()
        if sample := _general.sample_of(work.direction, descriptor, layouts, work.operand_dims):
            layer = layer_of(work, sample[0], gpu, math)
            executable = layer.code.load()
            if executable.takes_sizes:
                executable.workspace_bytes(sample[1])
                return Sized(layer, sample[1])
    layer = layer_of(work._replace(options=_general.exact(work.options)), layouts, gpu, math)
    layer.code.load()
    return Sized(layer, b"")


def key_of(tensors: Sequence[torch.Tensor], addresses: Sequence[int]) -> tuple[Any, ...]:
    """All that sets a call's layer apart, but its work. It is quicker to make than the layouts."""
    first = tensors[0]
    key: list[Any] = [math_of(first.is_cuda, first.dtype, first.dim())]
    for it, address in zip(tensors, addresses):  # noqa: B905, since a keyword slows it
        key += it.shape, it.stride(), it.dtype, it.get_device(), address & 15
    return tuple(key)


def setting_of(tensors: Sequence[torch.Tensor]) -> tuple[tuple[Layout, ...], int | None, str]:
    """The layouts, the device and the math of a call on these buffers."""
    first = tensors[0]
    if any(it.device != first.device for it in tensors):
        raise ValueError("the tensors are on different devices")
    views = [view_of(it) for it in tensors]
    layouts, gpu = tuple(it.layout for it in views), views[0].gpu
    return layouts, gpu, math_of(first.is_cuda, first.dtype, first.dim())


def readable(tensor: torch.Tensor, takes_any_size: bool = False) -> torch.Tensor:
    """The tensor or, if kernels cannot read it where it is, a copy.

    One that maps a checkpoint's file may start at any byte. General kernels read packed images.
    """
    if takes_any_size and _general.packed_order(tensor.shape, tensor.stride()) is None:
        is_last = tensor.dim() > 2 and _strides.has_channels_last(tensor)
        return _strides.empty(tensor, tensor.shape, is_last).copy_(tensor)
    return tensor.clone() if tensor.data_ptr() % tensor.element_size() else tensor


def copies_for(work: Work, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor] | None:
    """What the work must read in the place of its inputs, or None if they will do."""
    moves = [False] * len(inputs)
    if work.is_general():
        moves[:2] = (it != Operand.W for it in OPERANDS[work.direction][:2])
        for place, dims in enumerate(work.operand_dims, 2):
            moves[place] = any(dim not in (None, 1) for dim in dims)
    copies = list(map(readable, inputs, moves))
    return None if all(map(operator.is_, copies, inputs)) else copies


class Plan(NamedTuple):
    """A layer, with the form of the new tensor that takes its result."""

    layer: Layer
    sizes: bytes
    allocate: Callable[[], torch.Tensor]

    def run(self, addresses: list[int], kept: Handle | None = None) -> torch.Tensor:
        result = self.allocate()
        addresses.append(result.data_ptr())
        self.layer.launch(addresses, self.sizes, kept)
        return result


def allocator_of(example: torch.Tensor, *form: Sequence[int]) -> Callable[[], torch.Tensor]:
    """Inductor's allocators take a third of the time, but know only the current device."""
    if example.is_cuda and torch.cuda.device_count() > 1:
        return functools.partial(
            torch.empty_strided, *form, dtype=example.dtype, device=example.device
        )
    quick = getattr(torch._C._dynamo.guards, f"_empty_strided_{example.device.type}")
    return functools.partial(quick, *form, example.dtype)


def plan_of(work: Work, inputs: Sequence[torch.Tensor], example: torch.Tensor) -> Plan:
    return Plan(
        *compiled(work, *setting_of([*inputs, example])),
        allocator_of(example, tuple(example.shape), example.stride()),
    )
