"""A convolution with its prologue, its epilogue and its sums, as a module of the conv dialect."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from .._dlpack import Layout
from .._problems import OPERANDS, Direction, Operand

if TYPE_CHECKING:
    from ._layers import Work

_ELEMENTS = {"float32": "f32", "float16": "f16", "bfloat16": "bf16"}
# The pixels before and after an axis, and the mode that they are made by.
Edge = tuple[int, int, str]


class Prologue(NamedTuple):
    """What comes between the first buffer, %x, and the convolution."""

    # Scalar ops, if there are any.
    body: str = ""
    # The dimensions of %e0, %e1 and so on: "", "c" or "nc".
    operands: tuple[str, ...] = ()
    # The padding that follows them, if there is any, and its constant.
    edges: tuple[Edge, ...] = ()
    fill: float = 0.0


class Map(NamedTuple):
    """What follows the convolution's rounded result, %y."""

    # Scalar ops that yield the term of each sum, and then what is stored, unless that is %y.
    body: str
    # The dimensions of %e0, %e1 and so on: "", "c", "nc", or else all.
    operands: tuple[str, ...]
    # The kind of each sum, and the dimensions that it keeps.
    sums: tuple[tuple[str, str], ...]
    stores: bool


def _type_of(layout: Layout) -> str:
    shape = "".join(f"{extent}x" for extent in layout.shape)
    storage = f"#conv.storage<strides {list(layout.strides)} align {layout.alignment}>"
    return f"tensor<{shape}{_ELEMENTS[layout.dtype]}, {storage}>"


def _stretched(operand: Layout, dims: Sequence[int | None], result: Layout) -> Layout:
    strides = dict(zip(dims, operand.strides, strict=True))
    broadcast = tuple(strides.get(dim, 0) for dim in range(len(result.shape)))
    return operand._replace(shape=result.shape, strides=broadcast)


class _Value(NamedTuple):
    name: str
    type: str
    letters: str


def _in_memory_order(layout: Layout, letters: str) -> str:
    order = sorted(range(len(letters)), key=lambda dim: (-layout.strides[dim], dim == 1))
    return "".join(letters[dim] for dim in order)


def _packed(name: str, like: Layout, letters: str) -> _Value:
    """A value between two ops, in the order of `like`."""
    order = _in_memory_order(like, letters)
    shape = "".join(f"{like.shape[letters.index(it)]}x" for it in order)
    return _Value(name, f"tensor<{shape}{_ELEMENTS[like.dtype]}>", order)


def _unpermuted(like: Layout, letters: str) -> _Value:
    """The first buffer, with its dimensions in the order of its memory."""
    dims = [letters.index(it) for it in _in_memory_order(like, letters)]
    shape, strides = (tuple(it[dim] for dim in dims) for it in (like.shape, like.strides))
    type_ = _type_of(like._replace(shape=shape, strides=strides))
    return _Value("%a", type_, _in_memory_order(like, letters))


def _named(type_: str, along: str, letters: str) -> str:
    return f"{type_} as {along if along in ('c', 'nc') else letters}" if along else type_


def _map_operands(prefix: str, alongs: Sequence[str], types: Sequence[str], letters: str) -> str:
    return "".join(
        f", %e{i} = %{prefix}{i} : {_named(types[i], it, letters)}" for i, it in enumerate(alongs)
    )


def _prologue_ops(
    prologue: Prologue, first: _Value, layouts: Sequence[Layout], letters: str
) -> tuple[str, _Value]:
    """`layouts` are those of the image and of the operands."""
    image, *operands = layouts
    ops, x = "", first
    if prologue.body:
        more = _map_operands("p", prologue.operands, list(map(_type_of, operands)), letters)
        x = _packed("%loaded", image, letters)
        ops += f"""
  %loaded = conv.map(%x = %a : {first.type} as {first.letters}{more})
      -> ({x.type} as {x.letters}) {{
{prologue.body}
  }}"""
    if prologue.edges:
        pads = [[low, high] for low, high, _ in prologue.edges]
        pixels = (it + sum(pad) for it, pad in zip(image.shape[2:], pads, strict=True))
        before, padded = x, image._replace(shape=(*image.shape[:2], *pixels))
        x = _packed("%padded", padded, letters)
        ops += f"""
  %padded = conv.view {before.name} layout {before.letters} padding {pads}
      modes [{", ".join(mode for *_, mode in prologue.edges)}]
      fill {prologue.fill:.17e} : ({before.type}) -> {x.type}"""
    return ops, x


def _map_op(summing: Map, y: _Value, types: Sequence[str], letters: str) -> str:
    """`types` are those of its operands, its sums and the result."""
    operands = _map_operands("m", summing.operands, types, letters)
    sums = enumerate(summing.sums, len(summing.operands))
    results = [f"{kind} {_named(types[i], along, letters)}" for i, (kind, along) in sums]
    results += [f"{types[-1]} as {letters}"] * summing.stores
    return f"""
  %mapped:{len(results)} = conv.map(%y = %result : {y.type} as {y.letters}{operands})
      -> ({", ".join(results)}) {{
{summing.body}
  }}"""


def _convolution_op(work: "Work", values: Sequence[_Value], extras: Sequence[str]) -> str:
    """`values` are its two inputs and its result, and `extras` its epilogue's operands."""
    window, (first, second, y) = work.window, values
    pads = [list(pair) for pair in zip(window.pad_low, window.pad_high, strict=True)]
    mode = f"transposed output_padding {list(window.output_padding)}"
    operands = "".join(f", %e{i} = %t{i} : {it}" for i, it in enumerate(extras))
    region = f"epilogue(%sum: f32{operands}) {{\n{work.epilogue}\n  }}" if work.epilogue else ""
    return f"""
  %result = conv.{Direction(work.direction).name.lower()} {first.name}, {second.name}
      layouts [{", ".join(it.letters for it in values)}]
      strides {list(window.stride)} dilations {list(window.dilation)} padding {pads}
      groups {window.groups} {mode if window.transposed else ""}
      {"{conv.constant_filter}" if work.has_constant_filter else ""}
      : ({first.type}, {second.type}) -> {y.type} {region}"""


def module_of(work: "Work", layouts: Sequence[Layout]) -> str:
    spatial = "dhw"[-len(work.window.stride) :]
    letters = [("kc" if it == Operand.W else "nc") + spatial for it in OPERANDS[work.direction]]
    prologue, summing = Prologue(*work.prologue), Map(*work.map) if work.map else None
    buffers = iter(layouts)
    first, second = next(buffers), next(buffers)
    vectors = [next(buffers) for _ in prologue.operands]
    extras = [
        _type_of(
            layouts[-1] if i == work.overwritten else _stretched(next(buffers), it, layouts[-1])
        )
        for i, it in enumerate(work.operand_dims)
    ]
    types = list(map(_type_of, buffers))
    count = len(summing.operands) if summing else 0
    groups = {"p": list(map(_type_of, vectors)), "t": extras, "m": types[:count]}
    named = {f"%{key}{i}": it for key in groups for i, it in enumerate(groups[key])}
    if held := named.pop(f"%t{work.overwritten}", None):
        named[f"%t{work.overwritten}"] = held + " {conv.holds_result = 0}"
    arguments = "".join(f", {name}: {it}" for name, it in named.items())

    a = _Value("%a", _type_of(first), letters[0])
    # A view has one layout for its source and its result.
    a = _unpermuted(first, letters[0]) if prologue.edges else a
    ops, x = _prologue_ops(prologue, a, [first, *vectors], letters[0])
    y = _Value("%result", types[-1], letters[2])
    if summing and summing.stores:
        y = _packed(y.name, layouts[-1], y.letters)
    inputs = x, _Value("%b", _type_of(second), letters[1])
    ops += _convolution_op(work, [*inputs, y], [f"{it} as {letters[2]}" for it in extras])
    results, values = ", ".join(types[count:]), [y.name]
    if summing:
        ops += _map_op(summing, y, types, letters[2])
        mapped = [f"%mapped#{i}" for i in range(len(summing.sums) + summing.stores)]
        values = mapped if summing.stores else [*mapped, y.name]
    return f"""
func.func @fused(%a: {a.type}, %b: {inputs[1].type}{arguments}) -> ({results}) {{{ops}
  return {", ".join(values)} : {results}
}}"""
