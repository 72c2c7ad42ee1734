"""Taking the place of ATen's kernels. Autograd, autocast and vmap lie above them, unchanged."""

import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._problems import Direction
from . import _layers, _report, _strides, _support
from ._layers import Plan, Work, key_of
from ._window import Window

# `aten::convolution` calls the first, and so does a traced module.
_FORWARD = torch.ops.aten._convolution.default
_BACKWARD = torch.ops.aten.convolution_backward.default
_KEYS = ("CPU", "CUDA")

_switching = threading.Lock()
_override: torch.library.Library | None = None
_originals: dict[tuple[Any, str], Any] = {}
_forward_plans: dict[Any, Plan] = {}
_backward_plans: dict[Any, tuple[Plan | None, Plan | None]] = {}


def _call_original(op: Any, tensors: Sequence[Tensor], *arguments: Any) -> Any:
    key = "CUDA" if any(it.is_cuda for it in tensors) else "CPU"
    keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key))
    return _originals[op, key].call_boxed(keys, *arguments)


def _plan_or_fall_back(
    direction: str,
    tensors: Sequence[Tensor],
    window_arguments: Sequence[Any],
    plan: Callable[[Window, bool], None],
    original: Callable[[], Any],
) -> Any:
    """None once `plan` has run, and else PyTorch's result. `tensors` start with x and w."""
    x, w = tensors[:2]
    try:
        window = Window.of_aten(w.dim() - 2, *window_arguments)
    except (ValueError, ZeroDivisionError):
        return original()
    if not (reason := _support.obstacle(tensors, window)):
        try:
            return plan(window, _strides.puts_channels_last(x, w, window))
        # If the call is a bad one, PyTorch says so in its own words.
        except (MemoryError, RuntimeError, ValueError) as error:
            reason = str(error)
    result = original()
    _report.count_fallback(*_report.fallback_of(direction, x, w, window, reason))
    return result


def _convolution(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    more: list[int],
    groups: int,
    *flags: bool,
) -> Tensor:
    inputs = (x, w) if bias is None else (x, w, bias)
    addresses = [it.data_ptr() for it in inputs]
    window = tuple(stride), tuple(padding), tuple(dilation), transposed, tuple(more), groups
    key = key_of(inputs, addresses), window
    if plan := _forward_plans.get(key):
        return plan.run(addresses)
    if any(map(_layers.is_misaligned, inputs)):
        x, w, bias, *_ = *_layers.aligned(inputs), None
        return _convolution(x, w, bias, stride, padding, dilation, transposed, more, groups, *flags)

    def make_plan(window: Window, channels_last: bool) -> None:
        y = _strides.empty(x, window.output_shape(x, w), channels_last)
        _forward_plans[key] = _layers.plan_of(Work(Direction.FORWARD, window), inputs, y)

    def original() -> Any:
        return _call_original(_FORWARD, inputs, x, w, bias, *window, *flags)

    y = _plan_or_fall_back("forward", inputs, window, make_plan, original)
    return _forward_plans[key].run(addresses) if y is None else y


def _convolution_backward(
    dy: Tensor, x: Tensor, w: Tensor, bias_sizes: Any, *arguments: Any
) -> tuple[Tensor | None, ...]:
    stride, padding, dilation, transposed, more, groups, wanted = arguments
    tensors = x, w, dy
    addresses = [it.data_ptr() for it in tensors]
    window = tuple(stride), tuple(padding), tuple(dilation), transposed, tuple(more), groups
    key = key_of(tensors, addresses), window, *wanted

    def make_plans(window: Window, channels_last: bool) -> None:
        def plan(direction: Direction, inputs: Sequence[Tensor], like: Tensor) -> Plan:
            result = _strides.empty(like, like.shape, channels_last)
            return _layers.plan_of(Work(direction, window), inputs, result)

        _backward_plans[key] = (
            plan(Direction.BACKWARD_DATA, (dy, w), x) if wanted[0] else None,
            plan(Direction.BACKWARD_WEIGHTS, (x, dy), w) if wanted[1] else None,
        )

    def original() -> Any:
        return _call_original(_BACKWARD, tensors, dy, x, w, bias_sizes, *arguments)

    if key not in _backward_plans:
        if any(map(_layers.is_misaligned, tensors)):
            x, w, dy = _layers.aligned(tensors)
            return _convolution_backward(dy, x, w, bias_sizes, *arguments)
        if gradients := _plan_or_fall_back("backward", tensors, window, make_plans, original):
            return tuple(gradients)
    data, weights = _backward_plans[key]
    at_x, at_w, at_dy = addresses
    return (
        data.run([at_dy, at_w]) if data else None,
        weights.run([at_x, at_dy]) if weights else None,
        dy.sum([0, *range(2, dy.dim())]) if wanted[2] else None,
    )


def _switch(on: bool) -> bool:
    """Returns whether it was on."""
    global _override
    with _switching:
        was_on = _override is not None
        if _override and not on:
            _override._destroy()
            _override = None
        elif on and not was_on:
            _override = torch.library.Library("aten", "IMPL")
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
                for key in _KEYS:
                    for op, kernel in (_FORWARD, _convolution), (_BACKWARD, _convolution_backward):
                        _originals[op, key] = torch.library.get_kernel(op, key)
                        _override.impl(op, kernel, key, allow_override=True)
        return was_on


class _Switched:
    """As a context manager, it puts the earlier state back on leaving."""

    def __init__(self, on: bool) -> None:
        self._was_on = _switch(on)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        _switch(self._was_on)


def enable() -> _Switched:
    """Sends PyTorch's convolutions and their gradients to conv-opt, on every thread.

    It lasts until `disable`, or to the end of the block in `with enable():`.
    """
    return _Switched(True)


def disable() -> _Switched:
    """Gives convolutions back to PyTorch: until `enable`, or to the end of a `with` block."""
    return _Switched(False)
