"""Which convolutions are left to PyTorch, and why."""

import functools
from collections.abc import Sequence

import torch

from .._frameworks import torch_gpu
from .._problems import device
from ._window import Window

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
_LARGEST_STEP = 1 << 21


@functools.cache
def _why_not_opened(gpu: int) -> str | None:
    try:
        device(torch_gpu(gpu))
    except (RuntimeError, ValueError) as error:
        return str(error)
    return None


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _why_not_on(gpu: int) -> str | None:
    """The same on every call. Dynamo would trace into the cached function itself."""
    return _why_not_opened(gpu)


def obstacle(tensors: Sequence[torch.Tensor], window: Window) -> str | None:
    """Why we do not compute a convolution of these tensors, or None if we do."""
    first = tensors[0]
    if first.dtype not in DTYPES:
        return f"it is in {first.dtype}"
    if not first.is_cpu and not first.is_cuda:
        return f"it is on {first.device}"
    for tensor in tensors:
        if tensor.dtype != first.dtype or tensor.device != first.device:
            return "its tensors differ in type or device"
        if tensor.layout != torch.strided or tensor.is_nested:
            return "a tensor is not a plain strided one"
        # A size that depends on data cannot be asked about.
        if isinstance(elements := tensor.numel(), int) and elements == 0:
            return "a tensor is empty"
    if max(*window.stride, *window.dilation, *window.pad_high) > _LARGEST_STEP:
        return f"a stride, dilation or pad is over {_LARGEST_STEP}"
    return _why_not_on(first.get_device()) if first.is_cuda else None
