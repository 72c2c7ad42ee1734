"""The strides that PyTorch gives the results of a convolution."""

from collections.abc import Sequence

import torch

from ._window import Window


def puts_channels_last(x: torch.Tensor, w: torch.Tensor, window: Window) -> bool:
    """It depends on the kernel that PyTorch would pick. It raises PyTorch's errors of shape."""
    stride, low, high, dilation, transposed, more, groups = window
    pads = [max(pair) if not transposed else min(pair) for pair in zip(low, high, strict=True)]
    backend = torch._C._select_conv_backend(
        x, w, None, stride, pads, dilation, transposed, more, groups
    )
    if x.dim() == 3:
        x, w = x.contiguous().unsqueeze(2), w.unsqueeze(2)
    layout = torch._C._conv_determine_backend_memory_format(x, w, backend)
    return bool(layout != torch.contiguous_format)


def empty(like: torch.Tensor, shape: Sequence[int], channels_last: bool) -> torch.Tensor:
    order = [0, *range(2, len(shape)), 1] if channels_last else list(range(len(shape)))
    return torch.empty_permuted(shape, order, dtype=like.dtype, device=like.device)


def has_channels_last(tensor: torch.Tensor) -> bool:
    """Whether its strides say so, and not channels first as well."""
    strides = _hints(tensor)
    return strides[1] == 1 and strides[-1] > 1


def _hints(tensor: torch.Tensor) -> list[int]:
    """Its strides in the example that is being compiled. Looking at them adds no guard."""
    return [(it.node.hint or 2) if isinstance(it, torch.SymInt) else it for it in tensor.stride()]


def memory_order(tensor: torch.Tensor) -> tuple[int, ...]:
    """Its dimensions, from the slowest in memory to the fastest."""
    strides = _hints(tensor)
    return tuple(sorted(range(len(strides)), key=lambda dim: -strides[dim]))
