"""A convolution on tensors of fixed layouts: compiled once, launched often, and counted."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch.autograd import profiler

from .._descriptor import Options
from .._dlpack import Layout
from .._executables import Executable, host_workspace
from .._frameworks import view_of
from .._kept import Code
from .._problems import Direction
from . import _source
from ._math import math_of
from ._window import Window


class Work(NamedTuple):
    """Its buffers are two inputs, the operands of its epilogue or else its bias, those of its map,
    the map's sums, and the result."""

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


class Layer:
    def __init__(self, work: Work, layouts: tuple[Layout, ...], gpu: int | None, math: str) -> None:
        self.work, self.layouts, self.gpu = work, layouts, gpu
        self.options = tuple(({"math": math} | dict(work.options)).items())
        self.calls = 0
        self.code = Code(self._build)

    def _build(self) -> Executable:
        direction, window, epilogue, operand_dims, *_ = self.work
        if not epilogue and not self.work.map:
            descriptor = window.descriptor(self.options)
            return Executable.of_problem(self.gpu, direction, descriptor, self.layouts)
        summing = _source.Map(*self.work.map) if self.work.map else None
        source = _source.module_of(direction, window, epilogue, operand_dims, summing, self.layouts)
        return Executable.of_module(self.gpu, source, self.options, len(self.layouts))

    def launch(self, addresses: Sequence[int]) -> None:
        gpu, address = self.gpu, None
        stream = None if gpu is None else torch._C._cuda_getCurrentRawStream(gpu)
        executable = self.code.for_launch(stream)
        if size := executable.workspace_bytes:
            if gpu is None:
                kept = host_workspace(size)
                address = kept.address
            else:
                workspace = torch.empty(size, dtype=torch.uint8, device=gpu)
                address = workspace.data_ptr()
        if profiler._is_profiler_enabled:
            with profiler.record_function(
                f"convopt::{Direction(self.work.direction).name.lower()}"
            ):
                executable.launch(addresses, address, stream)
        else:
            executable.launch(addresses, address, stream)
        self.calls += 1


layers: dict[Any, Layer] = {}


def layer_of(work: Work, layouts: tuple[Layout, ...], gpu: int | None, math: str) -> Layer:
    key = work, layouts, gpu, math
    return layers.get(key) or layers.setdefault(key, Layer(*key))


def key_of(tensors: Sequence[torch.Tensor], addresses: Sequence[int]) -> tuple[Any, ...]:
    """All that sets a call's layer apart, but its work. It is quicker to make than the layouts."""
    first = tensors[0]
    key: list[Any] = [math_of(first.is_cuda, first.dtype, first.dim())]
    for it, address in zip(tensors, addresses):  # noqa: B905, since a keyword slows it
        key += it.shape, it.stride(), it.dtype, it.get_device(), address & 15
    return tuple(key)


def layer_for(work: Work, tensors: Sequence[torch.Tensor]) -> Layer:
    first = tensors[0]
    if any(it.device != first.device for it in tensors):
        raise ValueError("the tensors are on different devices")
    views = [view_of(it) for it in tensors]
    layouts, gpu = tuple(it.layout for it in views), views[0].gpu
    return layer_of(work, layouts, gpu, math_of(first.is_cuda, first.dtype, first.dim()))


def is_misaligned(tensor: torch.Tensor) -> bool:
    """A tensor that maps a checkpoint's file may start at any byte."""
    return bool(tensor.data_ptr() % tensor.element_size())


def aligned(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    return [it.clone() if is_misaligned(it) else it for it in tensors]


class Plan(NamedTuple):
    """A layer, with the form of the new tensor that takes its result."""

    layer: Layer
    allocate: Callable[[], torch.Tensor]

    def run(self, addresses: list[int]) -> torch.Tensor:
        result = self.allocate()
        addresses.append(result.data_ptr())
        self.layer.launch(addresses)
        return result


def _allocator_of(example: torch.Tensor) -> Callable[[], torch.Tensor]:
    """Inductor's allocators take a third of the time, but know only the current device."""
    form = tuple(example.shape), example.stride()
    if example.is_cuda and torch.cuda.device_count() > 1:
        return functools.partial(
            torch.empty_strided, *form, dtype=example.dtype, device=example.device
        )
    quick = getattr(torch._C._dynamo.guards, f"_empty_strided_{example.device.type}")
    return functools.partial(quick, *form, example.dtype)


def plan_of(work: Work, inputs: Sequence[torch.Tensor], example: torch.Tensor) -> Plan:
    layer = layer_for(work, [*inputs, example])
    layer.code.load()
    return Plan(layer, _allocator_of(example))
