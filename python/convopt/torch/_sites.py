"""What a compiled graph calls in the place of a convolution and its tail."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._constants import Constant
from .._dlpack import Layout
from .._frameworks import torch_gpu
from .._general import ANY_SHAPES
from .._library import Handle
from .._recent import remember
from . import _layers
from ._layers import Sized, Work
from ._math import math_of
from ._report import count_fallback
from ._window import Window

__all__ = ["Site", "count_fallback"]

_ALIGNMENT = 16
_MOST_SIZES = 256


class Site:
    """It is made of plain values, which generated code spells out and PyTorch's caches keep."""

    def __init__(self, work: tuple[Any, ...], gpu: int | None = None, forms: Any = None) -> None:
        """`forms` are the type, shape and strides of each buffer: for ever or, if the work takes
        any shapes, in the first call."""
        self._work = Work(work[0], Window(*work[1]), *work[2:])
        self._layers: dict[Any, Sized] = {}
        # By their addresses, which nothing else can come to have while they are held.
        self._filters: dict[int, Constant] = {}
        self._kind = None
        if forms:
            gpu = None if gpu is None else torch_gpu(gpu)
            layouts = tuple(
                Layout(dtype, shape, strides, _ALIGNMENT) for dtype, shape, strides in forms
            )
            kind = gpu is not None, getattr(torch, layouts[0].dtype), len(layouts[0].shape)
            # The layers of a graph compile side by side, ahead of its first call.
            _layers.compilers.submit(_layers.compiled, self._work, layouts, gpu, math_of(*kind))
            self._kind = None if ANY_SHAPES in self._work.options else kind
            self._fixed = layouts, gpu

    def __call__(self, *inputs: Tensor, out: Tensor) -> None:
        if self._work.has_constant_filter:
            address = inputs[1].data_ptr()
            if not (constant := self._filters.get(address)):
                constant = self._filters[address] = Constant(inputs[1])
            return self._launch(inputs, out, constant.kept)
        return self._launch(inputs, out, None)

    def _launch(self, inputs: Sequence[Tensor], out: Tensor, kept: Handle | None) -> None:
        addresses = [*map(Tensor.data_ptr, inputs), out.data_ptr()]
        if self._kind and math.gcd(_ALIGNMENT, *addresses) == _ALIGNMENT:
            key: Any = math_of(*self._kind)
            if not (sized := self._layers.get(key)):
                sized = self._layers[key] = _layers.compiled(self._work, *self._fixed, key)
        else:
            key = _layers.key_of((*inputs, out), addresses)
            if not (sized := self._layers.get(key)):
                if copies := _layers.copies_for(self._work, inputs):
                    return self._launch(copies, out, kept)
                sized = _layers.compiled(self._work, *_layers.setting_of((*inputs, out)))
                remember(self._layers, key, sized, _MOST_SIZES)
        return sized.layer.launch(addresses, sized.sizes, kept)
