"""Gradients, tangents and batching of the three ops. Each is linear in both of its inputs."""

import functools
import json
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch._C._functorch import TransformType, peek_interpreter_stack
from torch._functorch.pyfunctorch import retrieve_current_functorch_interpreter
from torch._subclasses.functional_tensor import FunctorchFunctionalizeAPI

from .._problems import OPERANDS, Direction, Operand
from . import _strides
from ._window import Window

_ops: dict[Direction, Any] = {}


@dataclass(frozen=True)
class _Call:
    """All of an op's arguments but its tensors."""

    direction: Direction
    # Of a gradient.
    shape: Any
    window: Window
    options: str | None = None
    channels_last: bool | None = None

    def __call__(self, first: Tensor, second: Tensor, bias: Tensor | None = None) -> Tensor:
        third = bias if self.direction == Direction.FORWARD else self.shape
        op = _ops[self.direction]
        return op(first, second, third, *self.window, self.options, self.channels_last)

    def derived(self) -> "_Call":
        """A solver that is named for one call may not apply to another, but the math holds."""
        given = json.loads(self.options or "{}")
        kept = {name: given[name] for name in ("math", "shapes") if name in given}
        return replace(self, options=json.dumps(kept) if kept else None)


def _grouped_dim(operand: Operand) -> int:
    return 1 if operand in (Operand.X, Operand.Y) else 0


class _Convolution(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(first: Tensor, second: Tensor, bias: Tensor | None, call: _Call) -> Tensor:
        with torch._C._AutoDispatchBelowAutograd():
            return call(first, second, bias)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs[:2])
        ctx.save_for_forward(*inputs[:2])
        ctx.set_materialize_grads(False)
        ctx.shape = output.shape
        ctx.call = replace(inputs[3].derived(), channels_last=_strides.has_channels_last(output))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor | None) -> tuple[Tensor | None, ...]:
        if gradient is None:
            return None, None, None, None
        operands = OPERANDS[ctx.call.direction]
        known = dict(zip(operands, (*ctx.saved_tensors, gradient), strict=True))

        def gradient_of(operand: Operand) -> Tensor:
            (direction,) = (it for it in Direction if OPERANDS[it][2] == operand)
            call = replace(ctx.call, direction=direction, shape=known[operand].shape)
            return call(*(known[it] for it in OPERANDS[direction][:2]))

        needed = ctx.needs_input_grad
        first, second = (gradient_of(operands[i]) if needed[i] else None for i in (0, 1))
        bias = gradient.sum([0, *range(2, gradient.dim())]) if needed[2] else None
        return first, second, bias, None

    @staticmethod
    def jvp(ctx: Any, of_first: Any, of_second: Any, of_bias: Any, _: None) -> Tensor:
        first, second = ctx.saved_tensors
        terms = []
        if of_first is not None:
            terms.append(ctx.call(of_first, second))
        if of_second is not None:
            terms.append(ctx.call(first, of_second))
        if of_bias is not None:
            terms.append(of_bias.reshape(-1, *[1] * (len(ctx.shape) - 2)).expand(ctx.shape))
        return functools.reduce(torch.add, terms)

    @staticmethod
    def vmap(info: Any, dims: Any, first: Tensor, second: Tensor, bias: Any, call: _Call) -> Any:
        """The mapped dimension joins the images if only they have it, and else the groups."""
        count, (*inputs, result) = info.batch_size, OPERANDS[call.direction]
        joins_images = result != Operand.W and dims[1] is None and dims[2] is None
        into = 0 if joins_images else _grouped_dim(result)

        def joined(tensor: Tensor, dim: int | None, into: int) -> Tensor:
            batch = tensor.expand(count, *tensor.shape) if dim is None else tensor.movedim(dim, 0)
            return batch.movedim(0, into).flatten(into, into + 1)

        shape = call.shape and [it * count if i == into else it for i, it in enumerate(call.shape)]
        call = replace(call.derived(), shape=shape)
        if joins_images:
            whole = call(joined(first, dims[0], 0), second, bias)
        else:
            call = replace(call, window=call.window._replace(groups=call.window.groups * count))
            whole = call(
                joined(first, dims[0], _grouped_dim(inputs[0])),
                joined(second, dims[1], _grouped_dim(inputs[1])),
                None if bias is None else joined(bias, dims[2], 0),
            )
        return whole.unflatten(into, (count, -1)), into


def register(library: torch.library.Library, op: Any, direction: Direction) -> None:
    _ops[direction] = op

    def differentiate(first: Tensor, second: Tensor, third: Any, *settings: Any) -> Any:
        bias, shape = (third, None) if direction == Direction.FORWARD else (None, third)
        call = _Call(direction, shape, Window(*settings[:7]), *settings[7:])
        return _Convolution.apply(first, second, bias, call)

    def under_autograd(*arguments: Any) -> Any:
        wants_gradient = torch.is_grad_enabled() and torch._C._any_requires_grad(*arguments[:3])
        if wants_gradient or torch.autograd.forward_ad._current_level >= 0:
            return differentiate(*arguments)
        with torch._C._AutoDispatchBelowAutograd():
            return op(*arguments)

    def under_transform(*arguments: Any) -> Any:
        if peek_interpreter_stack().key() != TransformType.Functionalize:
            return differentiate(*arguments)
        # An autograd function cannot pass that transform, to which a pure op is nothing.
        transform = FunctorchFunctionalizeAPI(retrieve_current_functorch_interpreter())
        plain = transform.unwrap_tensors(arguments)
        with transform.redispatch_to_next():
            return transform.wrap_tensors(op(*plain))

    library.impl(op, under_autograd, "Autograd")
    library.impl(op, under_transform, "FuncTorchDynamicLayerFrontMode")
