"""PyTorch's elementwise ops, written as the scalar ops of an epilogue."""

import math
import struct
from collections.abc import Callable
from typing import Any

import torch

aten = torch.ops.aten
# The name of an f32 value, or a constant.
Scalar = str | float
# A GPU's one instruction, which is right to 2 units in the last place, instead of a subroutine.
_QUICK = "fastmath<afn>"


class Epilogue:
    """Each method takes the arguments of the op that it stands for."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def _define(self, text: str) -> str:
        self.lines.append(f"%v{len(self.lines)} = {text} : f32")
        return f"%v{len(self.lines) - 1}"

    def emit(self, op: str, *operands: Scalar, flags: str = "") -> str:
        def name(value: Scalar) -> str:
            if isinstance(value, str):
                return value
            fits = abs(value) <= torch.finfo(torch.float32).max or math.isnan(value)
            bits = struct.pack(">f", value if fits else value * math.inf)
            return self._define(f"arith.constant 0x{bits.hex()}")

        return self._define(f"{op} {', '.join(map(name, operands))} {flags}")

    def mul(self, x: Scalar, y: Scalar) -> Scalar:
        return x if y == 1 else self.emit("arith.mulf", x, y)

    def div(self, x: Scalar, y: Scalar) -> Scalar:
        return self.emit("arith.divf", x, y)

    def add(self, x: Scalar, y: Scalar, alpha: Scalar = 1) -> Scalar:
        return self.emit("arith.addf", x, self.mul(y, alpha))

    def sub(self, x: Scalar, y: Scalar, alpha: Scalar = 1) -> Scalar:
        return self.emit("arith.subf", x, self.mul(y, alpha))

    def tanh(self, x: Scalar) -> Scalar:
        return self.emit("math.tanh", x)

    def clamp(self, x: Scalar, low: Scalar | None = None, high: Scalar | None = None) -> Scalar:
        x = x if low is None else self.emit("arith.maximumf", x, low)
        return x if high is None else self.emit("arith.minimumf", x, high)

    def relu(self, x: Scalar) -> Scalar:
        return self.clamp(x, 0)

    def hardtanh(self, x: Scalar, low: Scalar = -1, high: Scalar = 1) -> Scalar:
        return self.clamp(x, low, high)

    def leaky_relu(self, x: Scalar, slope: Scalar = 0.01) -> Scalar:
        return self.add(self.relu(x), self.clamp(x, high=0), slope)

    def hardsigmoid(self, x: Scalar) -> Scalar:
        return self.mul(self.clamp(self.add(x, 3), 0, 6), 1 / 6)

    def hardswish(self, x: Scalar) -> Scalar:
        return self.mul(x, self.hardsigmoid(x))

    def sigmoid(self, x: Scalar) -> Scalar:
        divisor = self.add(self.emit("math.exp", self.emit("arith.negf", x)), 1)
        return self.emit("arith.divf", 1, divisor, flags=_QUICK)

    def silu(self, x: Scalar) -> Scalar:
        return self.mul(x, self.sigmoid(x))

    def gelu(self, x: Scalar, approximate: str = "none") -> Scalar:
        if approximate == "tanh":
            cubic = self.add(x, self.mul(self.mul(x, x), x), 0.044715)
            step = self.tanh(self.mul(cubic, math.sqrt(2 / math.pi)))
        else:
            step = self.emit("math.erf", self.mul(x, math.sqrt(0.5)))
        return self.mul(self.mul(x, 0.5), self.add(step, 1))

    def batch_norm(
        self,
        x: Scalar,
        weight: Scalar | None,
        bias: Scalar | None,
        mean: Scalar,
        variance: Scalar,
        epsilon: Scalar,
    ) -> Scalar:
        scale: Scalar = self.emit("math.rsqrt", self.add(variance, epsilon), flags=_QUICK)
        scale = scale if weight is None else self.mul(scale, weight)
        return self.emit("math.fma", self.sub(x, mean), scale, 0 if bias is None else bias)


RULES: dict[Any, Callable[..., Scalar]] = {
    aten.add.Tensor: Epilogue.add,
    aten.clamp.default: Epilogue.clamp,
    aten.clamp_min.default: Epilogue.clamp,
    aten.div.Tensor: Epilogue.div,
    aten.gelu.default: Epilogue.gelu,
    aten.hardsigmoid.default: Epilogue.hardsigmoid,
    aten.hardswish.default: Epilogue.hardswish,
    aten.hardtanh.default: Epilogue.hardtanh,
    aten.leaky_relu.default: Epilogue.leaky_relu,
    aten.mul.Tensor: Epilogue.mul,
    aten.relu.default: Epilogue.relu,
    aten.sigmoid.default: Epilogue.sigmoid,
    aten.silu.default: Epilogue.silu,
    aten.sub.Tensor: Epilogue.sub,
    aten.tanh.default: Epilogue.tanh,
}
