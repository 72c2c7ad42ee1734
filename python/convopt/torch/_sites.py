"""What a compiled graph calls in the place of a convolution and its tail."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor

from .._dlpack import Layout
from . import _layers
from ._layers import Layer, Work
from ._math import math_of
from ._report import count_fallback
from ._window import Window

__all__ = ["Site", "count_fallback"]

_ALIGNMENT = 16
_compilers = ThreadPoolExecutor(len(os.sched_getaffinity(0)), "convopt")


class Site:
    """It is made of plain values, which generated code spells out and PyTorch's caches keep."""

    def __init__(self, work: tuple[Any, ...], gpu: int | None = None, forms: Any = None) -> None:
        """If they never change, `forms` are the type, shape and strides of each buffer."""
        self._work = Work(work[0], Window(*work[1]), *work[2:])
        self._layers: dict[Any, Layer] = {}
        self._kind = None
        if forms:
            layouts = tuple(
                Layout(dtype, shape, strides, _ALIGNMENT) for dtype, shape, strides in forms
            )
            self._kind = gpu is not None, getattr(torch, layouts[0].dtype), len(layouts[0].shape)
            # The layers of a graph compile side by side, ahead of its first call.
            _compilers.submit(
                _layers.layer_of(self._work, layouts, gpu, math_of(*self._kind)).code.load
            )
            self._fixed = layouts, gpu

    def __call__(self, *inputs: Tensor, out: Tensor) -> None:
        addresses = [*map(Tensor.data_ptr, inputs), out.data_ptr()]
        if self._kind and math.gcd(_ALIGNMENT, *addresses) == _ALIGNMENT:
            key: Any = math_of(*self._kind)
            if key not in self._layers:
                self._layers[key] = _layers.layer_of(self._work, *self._fixed, key)
        else:
            key = _layers.key_of((*inputs, out), addresses)
            if key not in self._layers:
                if any(map(_layers.is_misaligned, inputs)):
                    return self(*_layers.aligned(inputs), out=out)
                self._layers[key] = _layers.layer_for(self._work, (*inputs, out))
        return self._layers[key].launch(addresses)
