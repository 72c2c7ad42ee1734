"""What differs between kinds of array: how to make one, and which stream it lives on."""

import math
import sys
from typing import Any

from . import _dlpack
from ._dlpack import View


def _torch_of(array: Any) -> Any:
    """PyTorch, if the array is one of its tensors. We never import it ourselves."""
    torch = sys.modules.get("torch")
    return torch if torch and isinstance(array, torch.Tensor) else None


def view_of(array: Any) -> View:
    # PyTorch's DLPack export refuses tensors that need gradients, and joins streams.
    if not _torch_of(array):
        return _dlpack.view_of(array)
    if array.device.type not in ("cpu", "cuda"):
        raise TypeError(f"a tensor is on {array.device}, not the CPU or CUDA")
    address = array.data_ptr()
    dtype = str(array.dtype).removeprefix("torch.")
    layout = _dlpack.layout_at(address, dtype, tuple(array.shape), array.stride())
    return View(layout, address, array.device.index if array.is_cuda else None, True, array)


def empty(like: Any, dtype: str, shape: tuple[int, ...], channels_last: bool = False) -> Any:
    """A new array of the kind of `like`, on its device."""
    stored = (shape[0], *shape[2:], shape[1]) if channels_last else shape
    if torch := _torch_of(like):
        array = torch.empty(stored, dtype=getattr(torch, dtype), device=like.device)
        return array.movedim(-1, 1) if channels_last else array

    if hasattr(like, "__array_namespace__"):
        namespace = like.__array_namespace__()
    else:
        namespace = sys.modules[type(like).__module__.partition(".")[0]]
    if not hasattr(namespace, "empty_like"):
        raise TypeError(f"cannot make a new {type(like).__name__}")
    # Flat first, or the new array would take on the memory order of `like`.
    flat = namespace.empty_like(like, shape=(math.prod(stored),), dtype=getattr(namespace, dtype))
    array = flat.reshape(stored)
    return namespace.moveaxis(array, -1, 1) if channels_last else array


def current_stream(array: Any) -> int | None:
    """The stream that the array's framework orders its work on, if we know it."""
    torch = _torch_of(array)
    return torch.cuda.current_stream(array.device).cuda_stream if torch and array.is_cuda else None
