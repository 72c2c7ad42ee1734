"""The short way to the plan of an eager forward call, when only its size is new."""

from collections.abc import Sequence
from typing import Any

import torch

from .. import _general
from .._dlpack import packed_strides
from . import _layers, _strides
from ._layers import Layer, Plan

# General layers, by all that a call's key says but the sizes, and then by the result's layout.
_families: dict[Any, dict[bool, Layer]] = {}


def family_of(inputs: Sequence[torch.Tensor], addresses: Sequence[int], *rest: Any) -> Any:
    """None unless x is a packed image."""
    x = inputs[0]
    order = _general.packed_order(x.shape, x.stride()) if x.dim() > 2 and x.numel() else None
    if order is None:
        return None
    own = x.shape[1], tuple(order), x.dtype, x.get_device(), addresses[0] & 15
    return own, _layers.key_of(inputs[1:], addresses[1:]), *rest


def note(family: Any, plan: Plan, x: torch.Tensor, w: torch.Tensor) -> None:
    if family and plan.sizes:
        is_last = _strides.puts_channels_last(x, w, plan.layer.work.window)
        _families.setdefault(family, {})[is_last] = plan.layer


def plan_in(family: Any, x: torch.Tensor, w: torch.Tensor) -> Plan | None:
    """None if the layer is new, or if the call fails, which the long way then explains."""
    if not (layers := _families.get(family)):
        return None
    window = next(iter(layers.values())).work.window
    try:
        is_last = _strides.puts_channels_last(x, w, window)
        if not (layer := layers.get(is_last)):
            return None
        sizes, shape = _general.sizes_of(x.shape), tuple(window.output_shape(x, w))
        layer.code.load().workspace_bytes(sizes)
    except (MemoryError, RuntimeError, ValueError):
        return None
    return Plan(layer, sizes, _layers.allocator_of(x, shape, packed_strides(shape, is_last)))
