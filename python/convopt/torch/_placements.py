"""Asking the compiler whether a prologue would run in the convolution's launch."""

import functools
from collections.abc import Sequence

import torch

from .. import _library
from .._dlpack import Layout
from .._frameworks import name_of, torch_gpu
from .._passes import run_passes
from .._problems import device
from . import _source, _strides
from ._layers import Work
from ._math import math_of


def _likely_layout(example: torch.Tensor, result: torch.Tensor) -> Layout:
    """Layouts are chosen later. If the guess is wrong, the prologue may get its own launch."""
    shape = tuple(example.shape)
    is_last = result.dim() == 4 or result.is_cuda or _strides.has_channels_last(example)
    order = [0, *range(2, len(shape)), 1] if is_last and len(shape) > 2 else range(len(shape))
    strides = torch.empty_permuted(shape, list(order), device="meta").stride()
    return Layout(name_of(example.dtype), shape, strides, 16)


@functools.cache
def _is_all_fused(source: str, gpu: int | None, math: str) -> bool:
    target = _library.device_target(device(gpu)).decode()
    placed = run_passes(source, f"conv-select-algorithm{{target={target} math={math}}}")
    return "placement alone" not in placed


def is_all_fused(work: Work, buffers: Sequence[torch.Tensor]) -> bool:
    """`buffers` are examples of static shapes."""
    first, result = buffers[0], buffers[-1]
    source = _source.module_of(work, [_likely_layout(it, result) for it in buffers])
    math = math_of(first.is_cuda, first.dtype, first.dim())
    return _is_all_fused(source, torch_gpu(first.device.index) if first.is_cuda else None, math)
