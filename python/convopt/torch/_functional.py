"""The convolutions of `torch.nn.functional`, with its arguments."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._descriptor import PerAxis, spread
from . import _ops
from ._ops import Window


def _convolve(x: torch.Tensor, w: torch.Tensor, bias: Any, window: Window) -> torch.Tensor:
    rank = len(window.stride) + 2
    if w.dim() != rank or x.dim() not in (rank - 1, rank):
        raise ValueError(
            f"a {rank - 2}-D convolution takes an input of {rank - 1} or {rank} dimensions and a "
            f"weight of {rank}, not {x.dim()} and {w.dim()}"
        )
    if torch.is_autocast_enabled(x.device.type) and x.dtype in _ops.DTYPES:
        dtype = torch.get_autocast_dtype(x.device.type)
        x, w, bias = x.to(dtype), w.to(dtype), None if bias is None else bias.to(dtype)
    if x.dim() == rank:
        return _ops.forward(x, w, bias, *window)
    return _ops.forward(x.unsqueeze(0), w, bias, *window).squeeze(0)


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
    function.__doc__ = f"As `torch.nn.functional.{name}`, in float32, float16 or bfloat16."
    return function


conv1d, conv2d, conv3d = map(_plain, (1, 2, 3))
conv_transpose1d, conv_transpose2d, conv_transpose3d = map(_transposed, (1, 2, 3))
