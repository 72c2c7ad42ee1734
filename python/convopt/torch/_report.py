"""What became of each convolution."""

import collections
import re
from collections.abc import Sequence
from typing import NamedTuple

import torch

from .._frameworks import name_of
from .._general import ANY_SHAPES
from .._problems import OPERANDS, Direction, Operand
from . import _layers
from ._window import Window


class Entry(NamedTuple):
    """Layers that have the same shapes, layouts and fusions share one."""

    # "forward", "backward_data", "backward_weights", or "backward" for both gradients at once.
    direction: str
    # The type, the shapes of the two inputs, and what is not the default in the window. An extent
    # that general kernels take as an argument is "?".
    layer: str
    device: str
    calls: int
    math: str | None = None
    solver: str | None = None
    fusions: tuple[str, ...] = ()
    kernels: tuple[str, ...] = ()
    # Why PyTorch's own op ran, or None if ours did.
    fallback: str | None = None
    # The sets of kernels that were compiled, or read from the cache.
    compiles: int = 0


class Report(list[Entry]):
    """It prints as a table."""

    def __repr__(self) -> str:
        rows = [("direction", "layer", "device", "calls", "math", "solver", "fusions")]
        for it in self:
            solver = it.solver or f"PyTorch's: {it.fallback}"
            rows.append((*it[:3], str(it.calls), it.math or "", solver, " ".join(it.fusions)))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


# By direction, layer, device and reason.
Fallback = tuple[str, str, str, str]
fallbacks: collections.Counter[Fallback] = collections.Counter()


def _describe(dtype: str, shapes: Sequence[Sequence[int | str]], window: Window) -> str:
    words = [dtype, " * ".join("x".join(map(str, shape)) for shape in shapes)]
    for name, values, usual in [
        ("stride", window.stride, 1),
        ("padding", window.pad_high, 0),
        ("dilation", window.dilation, 1),
        ("groups", [window.groups], 1),
    ]:
        if any(it != usual for it in values):
            words.append(f"{name} {'x'.join(map(str, values))}")
    return " ".join([*words, "transposed"] if window.transposed else words)


def fallback_of(
    direction: str, x: torch.Tensor, w: torch.Tensor, window: Window, reason: str
) -> Fallback:
    shapes = [() if it.is_nested else it.shape for it in (x, w)]
    return direction, _describe(name_of(x.dtype), shapes, window), str(x.device), reason


def count_fallback(*fallback: str) -> None:
    direction, layer, device, reason = fallback
    fallbacks[direction, layer, device, reason] += 1


def _entry_of(layer: _layers.Layer) -> Entry:
    work, inputs = layer.work, layer.layouts[:2]
    kernels, compiles = layer.code.contents()
    solvers = re.findall("_convopt_(?:fwd|bwd_data|bwd_weights)_([^_]+)", " ".join(kernels))
    shapes: list[Sequence[int | str]] = [it.shape for it in inputs]
    if ANY_SHAPES in work.options:
        for place, operand in enumerate(OPERANDS[work.direction][:2]):
            if operand != Operand.W:
                shapes[place] = [it if dim == 1 else "?" for dim, it in enumerate(shapes[place])]
    return Entry(
        Direction(work.direction).name.lower(),
        _describe(inputs[0].dtype, shapes, work.window),
        "cpu" if layer.gpu is None else f"cuda:{layer.gpu}",
        layer.calls,
        dict(layer.options)["math"],
        " ".join(dict.fromkeys(solvers)) or "none",
        work.fusions or ("bias",) * (len(layer.layouts) - 3),
        tuple(kernels),
        compiles=compiles,
    )


def report(*, reset: bool = False) -> Report:
    """The layers that have been called, and then those that fell back to PyTorch's op.

    Replays of a CUDA graph are not counted. With `reset`, the counts then start again.
    """
    called = [it for it in list(_layers.layers.values()) if it.calls]
    entries = Report(map(_entry_of, called))
    for (*layer, reason), calls in list(fallbacks.items()):
        entries.append(Entry(layer[0], layer[1], layer[2], calls, fallback=reason))
    if reset:
        fallbacks.clear()
        for it in called:
            it.calls = 0
    return entries
