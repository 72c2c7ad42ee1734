"""The three directions as custom ops. The gradients of each are the other two."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

import convopt

_WINDOW = (
    "int[] stride, SymInt[] pad_low, SymInt[] pad_high, int[] dilation, bool transposed, "
    "int[] output_padding, int groups"
)
DTYPES = (torch.float32, torch.float16, torch.bfloat16)


class Window(NamedTuple):
    """The last arguments of every op. Each list has an entry for each spatial axis."""

    stride: Sequence[int]
    pad_low: Sequence[int]
    pad_high: Sequence[int]
    dilation: Sequence[int]
    transposed: bool
    output_padding: Sequence[int]
    groups: int

    def keywords(self) -> dict[str, Any]:
        fields = self._asdict()
        padding = list(zip(fields.pop("pad_low"), fields.pop("pad_high"), strict=True))
        return fields | {"padding": padding}

    def output_shape(self, x: torch.Tensor, w: torch.Tensor) -> list[int]:
        shape = [x.shape[0], w.shape[1] * self.groups if self.transposed else w.shape[0]]
        for axis, (extent, taps) in enumerate(zip(x.shape[2:], w.shape[2:], strict=True)):
            span = self.dilation[axis] * (taps - 1) + 1
            pads, stride = self.pad_low[axis] + self.pad_high[axis], self.stride[axis]
            shape.append(
                (extent - 1) * stride + span + self.output_padding[axis] - pads
                if self.transposed
                else (extent + pads - span) // stride + 1
            )
        return shape


def _empty(shape: Sequence[int], *operands: torch.Tensor) -> torch.Tensor:
    """Channels-last if either operand is, as in PyTorch."""
    is_last = any(it.stride(1) == 1 and it.stride(-1) > 1 for it in operands)
    order = [0, *range(2, len(shape)), 1] if is_last else list(range(len(shape)))
    return torch.empty_permuted(shape, order, dtype=operands[0].dtype, device=operands[0].device)


def _new_output(x: torch.Tensor, w: torch.Tensor, bias: Any, *window: Any) -> torch.Tensor:
    return _empty(Window(*window).output_shape(x, w), x, w)


def _new_gradient(
    first: torch.Tensor, second: torch.Tensor, shape: Sequence[int], *window: Any
) -> torch.Tensor:
    return _empty(shape, first, second)


def _forward(x: torch.Tensor, w: torch.Tensor, bias: Any, *window: Any) -> Any:
    keywords = Window(*window).keywords()
    y = _empty(convopt.output_shape(x, w, **keywords), x, w)
    return convopt.forward(x, w, bias, out=y, **keywords)


def _backward_data(dy: torch.Tensor, w: torch.Tensor, shape: Sequence[int], *window: Any) -> Any:
    dx = _empty(shape, dy, w)
    return convopt.backward_data(dy, w, shape, out=dx, **Window(*window).keywords())


def _backward_weights(x: torch.Tensor, dy: torch.Tensor, shape: Sequence[int], *window: Any) -> Any:
    dw = _empty(shape, x, dy)
    return convopt.backward_weights(x, dy, shape, out=dw, **Window(*window).keywords())


def _define(name: str, operands: str, run: Any, allocate: Any) -> Any:
    schema = f"({operands}, {_WINDOW}) -> Tensor"
    op = torch.library.custom_op(f"convopt::{name}", run, mutates_args=(), schema=schema)
    op.register_fake(allocate)
    return op


forward = _define("forward", "Tensor x, Tensor w, Tensor? bias", _forward, _new_output)
backward_data = _define(
    "backward_data", "Tensor dy, Tensor w, SymInt[] x_shape", _backward_data, _new_gradient
)
backward_weights = _define(
    "backward_weights", "Tensor x, Tensor dy, SymInt[] w_shape", _backward_weights, _new_gradient
)


def bias_gradient(dy: torch.Tensor) -> torch.Tensor:
    return dy.sum([0, *range(2, dy.dim())])


def _differentiate(op: Any, inputs: str, result: str) -> None:
    """`inputs` and `result` name the op's tensors among x, w and y."""

    def remember(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        ctx.save_for_backward(*inputs[:2])
        ctx.window = inputs[3:]

    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[Any, ...]:
        at = dict(zip(inputs, ctx.saved_tensors, strict=True)) | {result: gradient}
        compute = {
            "x": lambda: backward_data(at["y"], at["w"], at["x"].shape, *ctx.window),
            "w": lambda: backward_weights(at["x"], at["y"], at["w"].shape, *ctx.window),
            "y": lambda: forward(at["x"], at["w"], None, *ctx.window),
        }
        needed = ctx.needs_input_grad
        gradients = [compute[name]() if needed[i] else None for i, name in enumerate(inputs)]
        has_bias = op is forward and needed[2]
        return *gradients, bias_gradient(gradient) if has_bias else None, *[None] * len(ctx.window)

    op.register_autograd(backward, setup_context=remember)


_differentiate(forward, "xw", "y")
_differentiate(backward_data, "yw", "x")
_differentiate(backward_weights, "xy", "w")
