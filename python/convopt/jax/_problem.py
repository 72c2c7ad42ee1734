"""From a convolution as lax states it to one of our three directions.

Lax's convolution ties three tensors together, and each pair shares a dimension:

    result[g, n, k, o] = sum of lhs[g, n, c, i] * rhs[g, k, c, r]
    wherever lhs_dilation * i = stride * o + rhs_dilation * r - pad

Ours ties x, w and y in the same way, but x's index has no factor. So any of lax's three may be x if
its factor is 1. Where that is not lhs, one other tensor is reversed to make the signs agree.
"""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
from jax import lax

LHS, RHS, RESULT = range(3)
# Each tensor's first two dimensions, in the order of lax's dimension numbers.
_LETTERS = ("nc", "kc", "nk")
_FEATURE_GROUPED = (("n", "gc"), ("gk", "c"), ("n", "gk"))
_BATCH_GROUPED = (("gn", "c"), ("gk", "c"), ("n", "gk"))
_AXES = "dhw"
# Which tensor is reversed, by which is x.
_REVERSED = {LHS: None, RESULT: RHS, RHS: RESULT}
# By the role of the result: the op, and the roles of its operands.
_DIRECTIONS = {
    "y": ("forward", "xw"),
    "x": ("backward_data", "yw"),
    "w": ("backward_weights", "xy"),
}
_TYPES = {"float32": "f32", "float16": "f16", "bfloat16": "bf16", "int8": "i8", "int32": "i32"}

Resizing = tuple[int, int, int]


class UnsupportedError(Exception):
    """Says why lax must run a convolution."""


class Sizes(NamedTuple):
    """The arguments of general kernels."""

    # The buffer that is x: "operand", which is the first, or "result".
    holder: str
    # The batch and the image's extents.
    values: tuple[Any, ...]


class Window(NamedTuple):
    stride: int
    dilation: int
    padding: tuple[int, int]


@dataclasses.dataclass(frozen=True)
class View:
    """How one of lax's tensors becomes one of ours. The map is linear."""

    # What each dimension holds, for lax and for us, outermost first: ["n", "h", "w", "gc"].
    theirs: Sequence[str]
    ours: Sequence[str]
    # Our dimensions as the conv dialect names them.
    layout: str
    groups: int
    is_reversed: bool
    # For some axes, as `lax.pad` takes them: crops, and zeros between elements.
    resizing: Mapping[str, Resizing]

    def __call__(self, array: jax.Array) -> jax.Array:
        if self.is_reversed:
            array = lax.rev(array, [dim for dim, it in enumerate(self.theirs) if it in _AXES])
        resizing = [self.resizing.get(it, (0, 0, 0)) for it in self.theirs]
        if any(map(any, resizing)):
            array = lax.pad(array, array.dtype.type(0), resizing)

        sizes = {"g": self.groups}
        for letters, extent in zip(self.theirs, array.shape, strict=True):
            sizes[letters[-1]] = extent // self.groups if "g" in letters else extent
        before, after = "".join(self.theirs), "".join(self.ours)
        array = array.reshape([sizes[it] for it in before]).transpose(*map(before.index, after))
        return array.reshape([math.prod(sizes[it] for it in letters) for letters in self.ours])


class Problem(NamedTuple):
    # The role and the view of lhs, rhs and the result.
    roles: str
    views: tuple[View, ...]
    windows: tuple[Window, ...]
    # Whether it takes general kernels.
    is_general: bool

    @property
    def operand_roles(self) -> str:
        return _DIRECTIONS[self.roles[RESULT]][1]

    def source(self, tensors: Mapping[str, Any], is_piece: bool) -> tuple[str, Sizes | None]:
        """A function in the conv dialect for this x, w and y, and the sizes that it leaves open."""
        op, operands = _DIRECTIONS[self.roles[RESULT]]
        order = operands + self.roles[RESULT]
        # A type with open extents cannot state an alignment.
        is_open = self.is_general and all(_alignment(tensors[it], is_piece) == 16 for it in "xy")
        first, second, result = (
            _tensor_type(tensors[role], is_piece, is_open and role != "w") for role in order
        )
        sizes = Sizes("result" if order[-1] == "x" else "operand", tensors["x"].shape[:-1])
        layouts = ", ".join(self.views[self.roles.index(role)].layout for role in order)
        strides, dilations, padding = map(list, zip(*self.windows, strict=True))
        return (
            f"func.func @{op}(%a: {first}, %b: {second}) -> {result} {{"
            f" %r = conv.{op} %a, %b layouts [{layouts}] strides {strides} dilations {dilations}"
            f" padding {list(map(list, padding))} groups {self.views[LHS].groups}"
            f" : ({first}, {second}) -> {result} return %r : {result} }}"
        ), sizes if is_open else None


def _alignment(tensor: Any, is_piece: bool) -> int:
    return math.gcd(16, tensor.size * tensor.dtype.itemsize) if is_piece else 16


def _tensor_type(tensor: Any, is_piece: bool, is_open: bool) -> str:
    if is_open:
        return f"tensor<{'?x' * (tensor.ndim - 1)}{tensor.shape[-1]}x{_TYPES[tensor.dtype.name]}>"
    alignment = _alignment(tensor, is_piece)
    strides = [math.prod(tensor.shape[dim + 1 :]) for dim in range(tensor.ndim)]
    storage = f", #conv.storage<strides {strides} align {alignment}>" if alignment < 16 else ""
    return f"tensor<{'x'.join(map(str, tensor.shape))}x{_TYPES[tensor.dtype.name]}{storage}>"


def _steady_high_pad(extent: Any, span: int, stride: int, low: int, outputs: Any) -> int | None:
    """Several high pads give a strided layer its outputs. This picks the same one at every size."""
    for high in low, *range(span + low + stride):
        count = (extent + low + high - span) // stride + 1
        if outputs in (count, jax.core.max_dim(count, 0)):
            return high
    return None


def _fit(
    extents: Sequence[Any], factors: Sequence[int], pad: Any, roles: str, is_general: bool
) -> tuple[Window, Resizing]:
    """Our window along one axis, and how x is resized to suit it."""
    x, w, y = map(roles.index, "xwy")
    spans = [(extent - 1) * factor for extent, factor in zip(extents, factors, strict=True)]
    reversed_tensor = _REVERSED[x]
    low = pad if reversed_tensor is None else spans[reversed_tensor] - pad
    if any(map(jax.export.is_symbolic_dim, (low, spans[w]))):
        raise UnsupportedError("its padding or its filter is symbolic")
    if is_general and low >= 0:
        high = _steady_high_pad(spans[x] + 1, spans[w] + 1, factors[y], low, extents[y])
        if high is not None:
            return Window(factors[y], factors[w], (low, high)), (0, 0, factors[x] - 1)
    if any(map(jax.export.is_symbolic_dim, extents)):
        raise UnsupportedError("it crops an axis whose extent is symbolic")
    high = spans[w] + spans[y] - spans[x] - low
    # Our windows leave less than a stride unread by themselves.
    high_crop = high if high <= -factors[y] else 0
    if spans[x] + min(low, 0) + high_crop < 0:
        raise UnsupportedError("its windows hold only padding")
    window = Window(factors[y], factors[w], (max(low, 0), max(high, 0)))
    return window, (min(low, 0), high_crop, factors[x] - 1)


def _view_of(
    tensor: int, roles: str, resizing: Mapping[str, Resizing], params: Mapping[str, Any]
) -> View:
    role, axes = roles[tensor], "".join(resizing)
    pair = (_BATCH_GROUPED if params["batch_group_count"] > 1 else _FEATURE_GROUPED)[tensor]
    places = zip(params["dimension_numbers"][tensor], (*pair, *axes), strict=True)
    theirs = [letters for _, letters in sorted(places)]

    def shared(first: str, second: str) -> str:
        (letter,) = set(_LETTERS[roles.index(first)]) & set(_LETTERS[roles.index(second)])
        return letter

    n, c, k = shared("x", "y"), shared("x", "w"), shared("w", "y")
    if role == "w":
        # A filter is as fast in any order, so it stays where it is.
        layout = "".join({k: "k", c: "c"}.get(it[-1], it) for it in theirs)
        ours = [{"k": "g" + k, "c": c}.get(it, it) for it in layout]
    else:
        # Channels go last. XLA spreads that layout through the ops between layers.
        layout, ours = f"n{axes}c", [n, *axes, "g" + (c if role == "x" else k)]
    groups = int(params["feature_group_count"] * params["batch_group_count"])
    is_reversed = tensor == _REVERSED[roles.index("x")]
    return View(theirs, ours, layout, groups, is_reversed, resizing if role == "x" else {})


def problem_of(
    shapes: Sequence[Sequence[int]], roles: str, params: Mapping[str, Any], is_general: bool
) -> Problem:
    """`shapes` and `roles` are those of lhs, rhs and the result, and `params` are lax's."""
    factors = [params[name] for name in ("lhs_dilation", "rhs_dilation", "window_strides")]
    # A transposed layer is a data gradient. Only if it is strided too does x get its zeros.
    if max(factors[roles.index("x")]) > 1 and max(factors[roles.index("y")]) == 1:
        roles = roles.translate(str.maketrans("xy", "yx"))

    windows, resizing = [], {}
    for axis, letter in enumerate(_AXES[-len(params["padding"]) :]):
        places = (dimensions[axis + 2] for dimensions in params["dimension_numbers"])
        extents = [shape[place] for shape, place in zip(shapes, places, strict=True)]
        pad = params["padding"][axis][0]
        pad = pad if jax.export.is_symbolic_dim(pad) else int(pad)
        window, resizing[letter] = _fit(
            extents, [int(it[axis]) for it in factors], pad, roles, is_general
        )
        windows.append(window)
    views = tuple(_view_of(tensor, roles, resizing, params) for tensor in (LHS, RHS, RESULT))
    return Problem(roles, views, tuple(windows), is_general)
