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
_CONTRACT = "fastmath<contract>"


class Epilogue:
    """Each method takes the arguments of the op that it stands for."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        # How each value was made, and which of them vary with nothing but the channel.
        self._origins: dict[Scalar, tuple[Any, ...]] = {}
        self._by_channel: set[str] = set()

    def body(self, *results: Scalar) -> str:
        names, types = ", ".join(map(self._name, results)), ", ".join(["f32"] * len(results))
        return "\n".join([*self._lines, f"conv.yield {names} : {types}"])

    def operand(self, number: int, is_by_channel: bool) -> str:
        if is_by_channel:
            self._by_channel.add(f"%e{number}")
        return f"%e{number}"

    def _define(self, text: str) -> str:
        self._lines.append(f"%v{len(self._lines)} = {text} : f32")
        return f"%v{len(self._lines) - 1}"

    def _name(self, value: Scalar) -> str:
        if isinstance(value, str):
            return value
        fits = abs(value) <= torch.finfo(torch.float32).max or math.isnan(value)
        bits = struct.pack(">f", value if fits else value * math.inf)
        return self._define(f"arith.constant 0x{bits.hex()}")

    def _is_by_channel(self, *values: Scalar) -> bool:
        return all(not isinstance(it, str) or it in self._by_channel for it in values)

    def _made_by(self, op: str, value: Scalar) -> tuple[Any, ...]:
        """The operands of `value` if `op` made it, and else nothing."""
        maker, *operands = self._origins.get(value, ("",))
        return tuple(operands) if maker == op else ()

    def emit(self, op: str, *operands: Scalar, flags: str = "") -> str:
        value = self._define(f"{op} {', '.join(map(self._name, operands))} {flags}")
        self._origins[value] = op, *operands
        if self._is_by_channel(*operands):
            self._by_channel.add(value)
        return value

    def mul(self, x: Scalar, y: Scalar) -> Scalar:
        if y == 1:
            return x
        # A norm scales twice, and the product of its scales is worked out once for a channel.
        factors = self._made_by("arith.mulf", x)
        if (
            factors
            and self._made_by("math.rsqrt", factors[1])
            and self._is_by_channel(factors[1], y)
        ):
            x, y = factors[0], self.emit("arith.mulf", factors[1], y)
        return self.emit("arith.mulf", x, y, flags=_CONTRACT)

    def div(self, x: Scalar, y: Scalar) -> Scalar:
        if not isinstance(y, str) and 1e-30 < abs(y) < 1e30:
            return self.mul(x, 1 / y)
        is_logistic = any(self._made_by("math.exp", it) for it in self._made_by("arith.addf", y))
        return self.emit("arith.divf", x, y, flags=_QUICK if is_logistic else "")

    def reciprocal(self, x: Scalar) -> Scalar:
        roots = self._made_by("math.sqrt", x)
        return self.rsqrt(*roots) if roots else self.div(1, x)

    def rsqrt(self, x: Scalar) -> Scalar:
        return self.emit("math.rsqrt", x, flags=_QUICK)

    def add(self, x: Scalar, y: Scalar, alpha: Scalar = 1) -> Scalar:
        return self.emit("arith.addf", x, self.mul(y, alpha), flags=_CONTRACT)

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

    def exp(self, x: Scalar) -> Scalar:
        return self.emit("math.exp", x, flags=_QUICK)

    def sigmoid(self, x: Scalar) -> Scalar:
        return self.div(1, self.add(self.exp(self.emit("arith.negf", x)), 1))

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
        scale = self.rsqrt(self.add(variance, epsilon))
        scale = scale if weight is None else self.mul(scale, weight)
        return self.emit("math.fma", self.sub(x, mean), scale, 0 if bias is None else bias)


def _plain(op: str) -> Callable[..., Scalar]:
    return lambda epilogue, *operands: epilogue.emit(op, *operands)


COMPARISONS = {
    aten.ge.Scalar: "oge",
    aten.gt.Scalar: "ogt",
    aten.le.Scalar: "ole",
    aten.lt.Scalar: "olt",
}
RULES: dict[Any, Callable[..., Scalar]] = {
    **{op: _plain(f"arith.cmpf {predicate},") for op, predicate in COMPARISONS.items()},
    aten.abs.default: _plain("math.absf"),
    aten.add.Tensor: Epilogue.add,
    aten.clamp.default: Epilogue.clamp,
    aten.clamp_max.default: lambda epilogue, x, high: epilogue.clamp(x, None, high),
    aten.clamp_min.default: Epilogue.clamp,
    aten.div.Scalar: Epilogue.div,
    aten.div.Tensor: Epilogue.div,
    aten.erf.default: _plain("math.erf"),
    aten.exp.default: Epilogue.exp,
    aten.expm1.default: _plain("math.expm1"),
    aten.gelu.default: Epilogue.gelu,
    aten.hardsigmoid.default: Epilogue.hardsigmoid,
    aten.hardswish.default: Epilogue.hardswish,
    aten.hardtanh.default: Epilogue.hardtanh,
    aten.leaky_relu.default: Epilogue.leaky_relu,
    aten.maximum.default: _plain("arith.maximumf"),
    aten.minimum.default: _plain("arith.minimumf"),
    aten.mul.Tensor: Epilogue.mul,
    aten.neg.default: _plain("arith.negf"),
    aten.reciprocal.default: Epilogue.reciprocal,
    aten.relu.default: Epilogue.relu,
    aten.rsqrt.default: Epilogue.rsqrt,
    aten.sigmoid.default: Epilogue.sigmoid,
    aten.silu.default: Epilogue.silu,
    aten.sqrt.default: _plain("math.sqrt"),
    aten.sub.Tensor: Epilogue.sub,
    aten.tanh.default: Epilogue.tanh,
    aten.where.self: _plain("arith.select"),
    torch.ops.prims.convert_element_type.default: lambda epilogue, x, dtype: x,
}
