"""The three directions as ops of PyTorch, under `torch.ops.convopt`."""

import functools
import json
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

import convopt

from .._problems import Direction
from .._recent import remember
from . import _derivatives, _layers, _strides
from ._layers import Plan, Work
from ._window import Window

# `options` is JSON of the keywords that choose a solver. Without `channels_last`, a forward result
# is laid out as PyTorch's, and a gradient has its channels last if an operand has.
_SETTINGS = (
    "int[] stride, SymInt[] pad_low, SymInt[] pad_high, int[] dilation, bool transposed, "
    "int[] output_padding, int groups, str? options=None, bool? channels_last=None"
)
_library = torch.library.Library("convopt", "FRAGMENT")
_plans: dict[Any, Plan] = {}


def _new_result(direction: Direction, first: Tensor, second: Tensor, *rest: Any) -> Tensor:
    shape, window = rest[0], Window(*rest[1:8])
    channels_last = rest[9] if len(rest) > 9 else None
    if direction == Direction.FORWARD:
        shape = window.output_shape(first, second)
        if channels_last is None:
            channels_last = _strides.puts_channels_last(first, second, window)
    elif channels_last is None:
        channels_last = any(map(_strides.has_channels_last, (first, second)))
    return _strides.empty(first, shape, channels_last)


def _work_of(direction: Direction, rest: Sequence[Any]) -> Work:
    options = tuple(json.loads(rest[8]).items()) if len(rest) > 8 and rest[8] else ()
    return Work(direction, Window(*rest[1:8]), options=options)


def _plan(work: Work, inputs: Sequence[Tensor], rest: Sequence[Any]) -> Plan:
    direction, window = Direction(work.direction), work.window
    if direction == Direction.FORWARD:
        # For its errors, which name their causes.
        convopt.output_shape(*inputs[:2], **window.keywords())
    return _layers.plan_of(work, inputs, _new_result(direction, *inputs[:2], *rest))


def _run(direction: Direction, first: Tensor, second: Tensor, third: Any, *settings: Any) -> Tensor:
    """`third` is the bias, or the shape of a gradient."""
    has_bias = isinstance(third, Tensor)
    inputs: Sequence[Tensor] = (first, second, third) if has_bias else (first, second)
    rest = [
        tuple(it) if type(it) is list else it for it in (None if has_bias else third, *settings)
    ]
    addresses = [it.data_ptr() for it in inputs]
    key = direction, _layers.key_of(inputs, addresses), *rest
    if not (plan := _plans.get(key)):
        work = _work_of(direction, rest)
        if copies := _layers.copies_for(work, inputs):
            return _run(direction, *copies[:2], copies[2] if has_bias else third, *settings)
        plan = remember(_plans, key, _plan(work, inputs, rest))
    return plan.run(addresses)


def _define(direction: Direction, operands: str) -> Any:
    name = direction.name.lower()
    _library.define(f"{name}({operands}, {_SETTINGS}) -> Tensor", tags=torch.Tag.pt2_compliant_tag)
    op = getattr(torch.ops.convopt, name).default
    for key in "CPU", "CUDA":
        _library.impl(op, functools.partial(_run, direction), key)
    torch.library.register_fake(op, functools.partial(_new_result, direction), lib=_library)
    _derivatives.register(_library, op, direction)
    return op


forward = _define(Direction.FORWARD, "Tensor x, Tensor w, Tensor? bias")
backward_data = _define(Direction.BACKWARD_DATA, "Tensor dy, Tensor w, SymInt[] x_shape")
backward_weights = _define(Direction.BACKWARD_WEIGHTS, "Tensor x, Tensor dy, SymInt[] w_shape")
