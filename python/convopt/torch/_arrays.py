"""The calls of `convopt` itself, on tensors whose derivatives PyTorch may want."""

import json
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _calls
from .._descriptor import Descriptor, Keywords
from .._problems import OPERANDS, Direction, Operand
from . import _ops, _strides
from ._window import Window


def _window_of(descriptor: Descriptor, x: Sequence[int], w: Sequence[int]) -> Window:
    stride, dilation, low, high, more = map(list, zip(*descriptor.windows, strict=True))
    if descriptor.padding_mode == "same":
        if descriptor.transposed:
            raise ValueError("a transposed convolution takes explicit or 'valid' padding")
        for axis, (extent, taps) in enumerate(zip(x[2:], w[2:], strict=False)):
            covered = (extent - 1) // stride[axis] * stride[axis] + dilation[axis] * (taps - 1) + 1
            total = max(covered - extent, 0)
            low[axis], high[axis] = total // 2, total - total // 2
    return Window(stride, low, high, dilation, descriptor.transposed, more, descriptor.groups)


def call(
    direction: Direction, inputs: Sequence[Tensor], shape: Any, out: Any, keywords: Keywords
) -> Tensor:
    if len({it.device for it in (*inputs, out) if it is not None}) > 1:
        raise ValueError("the arrays are on different devices")
    if out is not None and out.dtype == torch.float32:
        inputs = [it.float() for it in inputs]
    first, second, bias, *_ = *inputs, None
    descriptor = _calls.descriptor_of(first.dim(), keywords)
    if direction != Direction.FORWARD:
        shape = _calls.checked_shape(shape, first.dim())
    shapes = dict(zip(OPERANDS[direction], (first.shape, second.shape, shape), strict=True))
    result = (_ops.forward, _ops.backward_data, _ops.backward_weights)[direction](
        first,
        second,
        bias if direction == Direction.FORWARD else shape,
        *_window_of(descriptor, shapes[Operand.X], shapes[Operand.W]),
        json.dumps({"math": "strict"} | dict(descriptor.options)),
        _strides.has_channels_last(first),
    )
    if out is None:
        return result
    if out.shape != result.shape:
        raise ValueError(
            f"out has the shape {tuple(out.shape)}, but the result has {tuple(result.shape)}"
        )
    return out.copy_(result)
