"""Taking the place of ATen's kernels. Autograd, autocast and vmap lie above them, unchanged."""

import contextlib
import itertools
import operator
import threading
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from typing import Any

import torch
from torch import Tensor

from .._general import ANY_SHAPES
from .._problems import Direction, options_of
from .._recent import remember
from . import _families, _layers, _parameters, _report, _strides, _support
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
_backward_plans: dict[Any, list[Plan]] = {}
# What `enable` was told, if anything.
_shapes: str | None = None
_keeps_filters = False
_is_benchmarking = torch._C._get_cudnn_benchmark
# Within `compiling_ahead`, the compiles that have been started.
_ahead: list[Future[Any]] | None = None


def _call_original(op: Any, tensors: Sequence[Tensor], *arguments: Any) -> Any:
    key = "CUDA" if any(it.is_cuda for it in tensors) else "CPU"
    keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key))
    return _originals[op, key].call_boxed(keys, *arguments)


def _takes_any_size() -> bool:
    return _shapes == "any" if _shapes else not _is_benchmarking()


def _plans_for(
    name: str,
    tensors: Sequence[Tensor],
    window_arguments: Sequence[Any],
    calls: Sequence[tuple[Direction, Sequence[Tensor], Tensor | None]],
    has_constant_filter: bool = False,
) -> list[Plan] | _report.Fallback | None:
    """A plan for each call, or else what to count, if anything, once PyTorch's op has run.

    `tensors` start with x and w. A call is a direction, its inputs, and whose gradient it gives.
    """
    x, w = tensors[:2]
    try:
        window = Window.of_aten(w.dim() - 2, *window_arguments)
    except (ValueError, ZeroDivisionError):
        return None
    if reason := _support.obstacle(tensors, window):
        return _report.fallback_of(name, x, w, window, reason)
    options = (ANY_SHAPES,) if _takes_any_size() else ()
    try:
        channels_last = _strides.puts_channels_last(x, w, window)
        plans = []
        for direction, inputs, like in calls:
            shape = window.output_shape(x, w) if like is None else like.shape
            work, result = (
                Work(direction, window, options=options, has_constant_filter=has_constant_filter),
                _strides.empty(x, shape, channels_last),
            )
            if _ahead is None:
                plans.append(_layers.plan_of(work, inputs, result))
            else:
                setting = _layers.setting_of([*inputs, result])
                _ahead.append(_layers.compilers.submit(_layers.compiled, work, *setting))
        return plans if len(plans) == len(calls) else None
    # If the call is a bad one, PyTorch says so in its own words.
    except (MemoryError, RuntimeError, ValueError) as error:
        return _report.fallback_of(name, x, w, window, str(error))


def _counted(result: Any, fallback: _report.Fallback | None) -> Any:
    if fallback:
        _report.count_fallback(*fallback)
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
) -> Any:
    inputs = (x, w) if bias is None else (x, w, bias)
    addresses = [it.data_ptr() for it in inputs]
    window = tuple(stride), tuple(padding), tuple(dilation), transposed, tuple(more), groups
    kept = _parameters.kept_of(w) if _keeps_filters else None
    key = key_of(inputs, addresses), window, _shapes or _is_benchmarking(), kept is None
    if plan := _forward_plans.get(key):
        return plan.run(addresses, kept)

    family = _families.family_of(inputs, addresses, window, key[-1]) if _takes_any_size() else None
    if _ahead is None and (plan := _families.plan_in(family, x, w)):
        return remember(_forward_plans, key, plan).run(addresses, kept)
    copies = [_layers.readable(x, _takes_any_size()), *map(_layers.readable, inputs[1:])]
    if any(map(operator.is_not, copies, inputs)):
        x, w, bias, *_ = *copies, None
        return _convolution(x, w, bias, stride, padding, dilation, transposed, more, groups, *flags)
    plans = _plans_for("forward", inputs, window, [(Direction.FORWARD, inputs, None)], bool(kept))
    if isinstance(plans, list):
        _families.note(family, plans[0], x, w)
        return remember(_forward_plans, key, plans[0]).run(addresses, kept)
    return _counted(_call_original(_FORWARD, inputs, x, w, bias, *window, *flags), plans)


def _convolution_backward(
    dy: Tensor, x: Tensor, w: Tensor, bias_sizes: Any, *arguments: Any
) -> tuple[Tensor | None, ...]:
    stride, padding, dilation, transposed, more, groups, wanted = arguments
    tensors = x, w, dy
    addresses = [it.data_ptr() for it in tensors]
    window = tuple(stride), tuple(padding), tuple(dilation), transposed, tuple(more), groups
    key = key_of(tensors, addresses), window, _shapes or _is_benchmarking(), *wanted

    if (plans := _backward_plans.get(key)) is None:
        is_general = _takes_any_size()
        copies = list(map(_layers.readable, tensors, (is_general and wanted[1], False, is_general)))
        if any(map(operator.is_not, copies, tensors)):
            x, w, dy = copies
            return _convolution_backward(dy, x, w, bias_sizes, *arguments)
        calls = (Direction.BACKWARD_DATA, (dy, w), x), (Direction.BACKWARD_WEIGHTS, (x, dy), w)
        made = _plans_for("backward", tensors, window, list(itertools.compress(calls, wanted)))
        if not isinstance(made, list):
            gradients = _call_original(_BACKWARD, tensors, dy, x, w, bias_sizes, *arguments)
            return tuple(_counted(gradients, made))
        plans = remember(_backward_plans, key, made)
    at_x, at_w, at_dy = addresses
    return (
        plans[0].run([at_dy, at_w]) if wanted[0] else None,
        plans[-1].run([at_x, at_dy]) if wanted[1] else None,
        dy.sum([0, *range(2, dy.dim())]) if wanted[2] else None,
    )


def _switch(on: bool, shapes: str | None, keeps_filters: bool) -> tuple[bool, str | None, bool]:
    """Returns the state before."""
    global _override, _shapes, _keeps_filters
    with _switching:
        was_on, earlier = _override is not None, (_shapes, _keeps_filters)
        _shapes, _keeps_filters = shapes, keeps_filters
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
        return was_on, *earlier


class _Switched:
    """As a context manager, it puts the earlier state back on leaving."""

    def __init__(self, on: bool, shapes: str | None = None, keeps_filters: bool = False) -> None:
        self._earlier = _switch(on, shapes, keeps_filters)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        _switch(*self._earlier)


def enable(*, shapes: str | None = None, constant_filters: bool = False) -> _Switched:
    """Sends PyTorch's convolutions and their gradients to conv-opt, on every thread.

    It lasts until `disable`, or to the end of the block in `with enable():`.

    `shapes` is "any" for general kernels, which a new size seldom has to compile, or "exact" for
    the fastest. By default it is "exact" while `torch.backends.cudnn.benchmark` is on.

    `constant_filters` is for inference: the forward pass repacks or transforms each parameter once.
    """
    if shapes is not None:
        options_of((("shapes", shapes),))
    return _Switched(True, shapes, constant_filters)


def disable() -> _Switched:
    """Gives convolutions back to PyTorch: until `enable`, or to the end of a `with` block."""
    return _Switched(False)


@contextlib.contextmanager
def compiling_ahead() -> Iterator[None]:
    """Compiles in parallel the layers that the block calls, and waits for them at its end.

    Within it, PyTorch's own op runs for a call that has not been met before.
    """
    global _ahead
    earlier, started = _ahead, list[Future[Any]]()
    _ahead = started
    try:
        with _Switched(True, _shapes, _keeps_filters):
            yield
    finally:
        _ahead = earlier
    wait(started)
