"""The convolutions of `torch.nn.functional`, with its arguments."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._descriptor import PerAxis, spread
from . import _ops, _report, _support
from ._window import Window


def _fall_back(
    x: torch.Tensor, w: torch.Tensor, bias: Any, window: Window, reason: str
) -> torch.Tensor:
    stride, low, high, dilation, transposed, more, groups = window
    if transposed:
        op = getattr(torch, f"conv_transpose{len(stride)}d")
        y = op(x, w, bias, stride, low, more, groups, dilation)
    else:
        op = getattr(torch, f"conv{len(stride)}d")
        y = op(x, w, bias, stride, low if low == high else "same", dilation, groups)
    if not torch.compiler.is_compiling():
        _report.count_fallback(*_report.fallback_of("forward", x, w, window, reason))
    return y


def _has_symbolic_size(x: torch.Tensor) -> bool:
    # Dynamo passes a symbol off as an int. The module is loaded by the time that it compiles.
    return torch.compiler.is_compiling() and not all(
        torch.fx.experimental.symbolic_shapes.has_static_value(it) for it in x.shape
    )


def _convolve(x: torch.Tensor, w: torch.Tensor, bias: Any, window: Window) -> torch.Tensor:
    rank = len(window.stride) + 2
    if w.dim() != rank or x.dim() not in (rank - 1, rank):
        raise ValueError(
            f"a {rank - 2}-D convolution takes an input of {rank - 1} or {rank} dimensions and a "
            f"weight of {rank}, not {x.dim()} and {w.dim()}"
        )
    tensors = [x, w] if bias is None else [x, w, bias]
    device = "cuda" if x.is_cuda else "cpu"
    if torch.is_autocast_enabled(device) and (x.is_cuda or x.is_cpu):
        dtype = torch.get_autocast_dtype(device)
        tensors = [it.to(dtype) if it.dtype in _support.DTYPES else it for it in tensors]
    if reason := _support.obstacle(tensors, window):
        return _fall_back(x, w, bias, window, reason)
    x, w, bias, *_ = *tensors, None
    settings = (*window, '{"shapes": "any"}') if _has_symbolic_size(x) else window
    if x.dim() == rank:
        return _ops.forward(x, w, bias, *settings)
    return _ops.forward(x.unsqueeze(0), w, bias, *settings).squeeze(0)


def _named_pads(
    name: str, taps: Sequence[int], stride: list[int], dilation: list[int]
) -> tuple[list[int], list[int]]:
    if name not in ("same", "valid"):
        raise ValueError(f"padding is {name!r}, but must be 'same', 'valid' or numbers")
    if name == "same" and max(stride) > 1:
        raise ValueError(f"padding 'same' takes a stride of 1, not {stride}")
    totals = [
        gap * (count - 1) if name == "same" else 0
        for count, gap in zip(taps, dilation, strict=False)
    ]
    return [total // 2 for total in totals], [total - total // 2 for total in totals]


def _plain(axes: int) -> Callable[..., torch.Tensor]:
    def conv(
        input: torch.Tensor,
        weight: torch.Tensor,
        bias: torch.Tensor | None = None,
        stride: PerAxis = 1,
        padding: PerAxis | str = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
    ) -> torch.Tensor:
        strides, gaps = spread("stride", stride, axes), spread("dilation", dilation, axes)
        if isinstance(padding, str):
            low, high = _named_pads(padding, weight.shape[2:], strides, gaps)
        else:
            low = high = spread("padding", padding, axes)
        window = Window(strides, low, high, gaps, False, [0] * axes, groups)
        return _convolve(input, weight, bias, window)

    return _named(conv, f"conv{axes}d")


def _transposed(axes: int) -> Callable[..., torch.Tensor]:
    def conv(
        input: torch.Tensor,
        weight: torch.Tensor,
        bias: torch.Tensor | None = None,
        stride: PerAxis = 1,
        padding: PerAxis = 0,
        output_padding: PerAxis = 0,
        groups: int = 1,
        dilation: PerAxis = 1,
    ) -> torch.Tensor:
        strides, gaps = spread("stride", stride, axes), spread("dilation", dilation, axes)
        pads = spread("padding", padding, axes)
        more = spread("output_padding", output_padding, axes)
        return _convolve(input, weight, bias, Window(strides, pads, pads, gaps, True, more, groups))

    return _named(conv, f"conv_transpose{axes}d")


def _named(function: Callable[..., torch.Tensor], name: str) -> Callable[..., torch.Tensor]:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"As `torch.nn.functional.{name}`."
    return function


conv1d, conv2d, conv3d = map(_plain, (1, 2, 3))
conv_transpose1d, conv_transpose2d, conv_transpose3d = map(_transposed, (1, 2, 3))
