"""What differs between kinds of array: how to see, write and make one, and its stream."""

import functools
import math
import sys
from collections.abc import Sequence
from typing import Any

from . import _dlpack
from ._dlpack import View
from ._executables import Memory

# Their arrays never change, though they export them as writable.
_IMMUTABLE_KINDS = ("jax", "jaxlib", "tensorflow")
# A cache line, so that no vector straddles two.
_WORKSPACE_ALIGNMENT = 64


def _torch_of(array: Any) -> Any:
    """PyTorch, if the array is one of its tensors. We never import it ourselves."""
    torch = sys.modules.get("torch")
    return torch if torch and isinstance(array, torch.Tensor) else None


def _package_of(array: Any) -> str:
    return type(array).__module__.partition(".")[0]


@functools.cache
def name_of(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def is_differentiated(inputs: Sequence[Any], out: Any) -> bool:
    """Whether PyTorch may want a derivative of a call on these arrays."""
    torch = _torch_of(inputs[0])
    if not torch:
        return False
    wants_gradient = torch.is_grad_enabled() and any(
        getattr(it, "requires_grad", False) for it in (*inputs, out)
    )
    return (
        wants_gradient
        or torch._C._are_functorch_transforms_active()
        or torch.autograd.forward_ad._current_level >= 0
    ) and all(isinstance(it, torch.Tensor) for it in inputs)


def torch_gpu(number: int) -> int:
    """What PyTorch calls `cuda:number`, which in its build for ROCm is one of AMD's."""
    return _dlpack.RocmGpu(number) if sys.modules["torch"].version.hip else number


def view_of(array: Any) -> View:
    # PyTorch's DLPack export refuses tensors that need gradients, and joins streams.
    if not _torch_of(array):
        return _dlpack.view_of(array)
    if not array.is_cuda and not array.is_cpu:
        raise TypeError(f"a tensor is on {array.device}, not the CPU or CUDA")
    if array.is_neg():
        array = array.resolve_neg()
    address = array.data_ptr()
    layout = _dlpack.layout_at(address, name_of(array.dtype), tuple(array.shape), array.stride())
    return View(
        layout, address, torch_gpu(array.get_device()) if array.is_cuda else None, True, array
    )


def view_to_write(out: Any) -> View:
    view = view_of(out)
    if not view.writable or _package_of(out) in _IMMUTABLE_KINDS:
        raise ValueError("out is read-only")
    # While the first export lives, a second copy cannot have its address.
    if math.prod(view.layout.shape) > 0 and view_of(out).address != view.address:
        raise ValueError("out gives a copy of its elements, so the result would be lost")
    if torch := _torch_of(out):
        torch.autograd.graph.increment_version(out)
    return view


def namespace_of(array: Any) -> Any:
    """The module that makes arrays of this kind, if it can."""
    if torch := _torch_of(array):
        return torch
    if hasattr(array, "__array_namespace__"):
        namespace = array.__array_namespace__()
    else:
        namespace = sys.modules[_package_of(array)]
    return namespace if hasattr(namespace, "empty_like") else None


def empty(like: Any, shape: tuple[int, ...], dtype: str, channels_last: bool = False) -> Any:
    """A new array of the kind of `like`, on its device."""
    if torch := _torch_of(like):
        strides = _dlpack.packed_strides(shape, channels_last)
        return torch.empty_strided(shape, strides, dtype=getattr(torch, dtype), device=like.device)

    namespace = namespace_of(like)
    if not namespace:
        raise TypeError(f"cannot make a new {type(like).__name__}; give one as out")
    stored = (shape[0], *shape[2:], shape[1]) if channels_last else shape
    # Flat first, or the new array would take on the memory order of `like`.
    flat = namespace.empty_like(like, shape=(math.prod(stored),), dtype=getattr(namespace, dtype))
    array = flat.reshape(stored)
    return namespace.moveaxis(array, -1, 1) if channels_last else array


def workspace(like: Any, gpu: int, size: int) -> View | Memory:
    """A GPU's framework knows its streams and its graphs, and reuses memory."""
    if not namespace_of(like):
        return Memory(gpu, size)
    view = view_of(empty(like, (size + _WORKSPACE_ALIGNMENT,), "int8"))
    return view._replace(address=view.address + -view.address % _WORKSPACE_ALIGNMENT)


def current_stream(array: Any, gpu: int) -> int | None:
    """The stream that the array's framework orders its work on, if we may leave ours queued."""
    torch = _torch_of(array)
    return torch._C._cuda_getCurrentRawStream(gpu) if torch else None
