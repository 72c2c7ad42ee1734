"""A convolution with its epilogue and its sums, as a module of the conv dialect."""

from collections.abc import Sequence
from typing import NamedTuple

from .._dlpack import Layout
from .._problems import OPERANDS, Direction, Operand
from ._window import Window

_ELEMENTS = {"float32": "f32", "float16": "f16", "bfloat16": "bf16"}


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


def _packed(result: Layout, letters: str) -> tuple[str, str]:
    """The type and layout of a value between two ops, in the order of `result`."""
    order = sorted(range(len(letters)), key=lambda dim: (-result.strides[dim], dim == 1))
    shape = "".join(f"{result.shape[dim]}x" for dim in order)
    return f"tensor<{shape}{_ELEMENTS[result.dtype]}>", "".join(letters[dim] for dim in order)


def _map_op(summing: Map, y: tuple[str, str], types: Sequence[str], letters: str) -> str:
    """`types` are those of its operands, its sums and the result."""

    def named(type_: str, along: str) -> str:
        return f"{type_} as {along if along in ('c', 'nc') else letters}" if along else type_

    count = len(summing.operands)
    operands = "".join(
        f", %e{i} = %m{i} : {named(types[i], along)}" for i, along in enumerate(summing.operands)
    )
    results = [f"{kind} {named(types[i], it)}" for i, (kind, it) in enumerate(summing.sums, count)]
    results += [named(types[-1], letters)] * summing.stores
    return f"""
  %mapped:{len(results)} = conv.map(%y = %result : {y[0]} as {y[1]}{operands})
      -> ({", ".join(results)}) {{
{summing.body}
  }}"""


def module_of(
    direction: int,
    window: Window,
    epilogue: str,
    operand_dims: Sequence[Sequence[int | None]],
    summing: Map | None,
    layouts: Sequence[Layout],
) -> str:
    spatial = "dhw"[-len(window.stride) :]
    letters = [("kc" if it == Operand.W else "nc") + spatial for it in OPERANDS[direction]]
    first, second, *rest = map(_type_of, layouts)
    extras = [
        _type_of(_stretched(operand, dims, layouts[-1]))
        for operand, dims in zip(layouts[2:], operand_dims, strict=False)
    ]
    arguments = "".join(f", %t{i}: {extra}" for i, extra in enumerate(extras))
    y, results, values, map_op = (rest[-1], letters[2]), rest[-1:], ["%result"], ""
    if summing:
        types = rest[len(extras) :]
        y = _packed(layouts[-1], letters[2]) if summing.stores else y
        arguments += "".join(f", %m{i}: {types[i]}" for i in range(len(summing.operands)))
        results = types[len(summing.operands) :]
        values = [f"%mapped#{i}" for i in range(len(results))]
        values[-1] = values[-1] if summing.stores else "%result"
        map_op = _map_op(summing, y, types, letters[2])
    pads = [list(pair) for pair in zip(window.pad_low, window.pad_high, strict=True)]
    mode = f"transposed output_padding {list(window.output_padding)}"
    operands = "".join(f", %e{i} = %t{i} : {it} as {letters[2]}" for i, it in enumerate(extras))
    region = f"epilogue(%sum: f32{operands}) {{\n{epilogue}\n  }}" if epilogue else ""
    return f"""
func.func @fused(%a: {first}, %b: {second}{arguments}) -> ({", ".join(results)}) {{
  %result = conv.{Direction(direction).name.lower()} %a, %b
      layouts [{letters[0]}, {letters[1]}, {y[1]}]
      strides {list(window.stride)} dilations {list(window.dilation)} padding {pads}
      groups {window.groups} {mode if window.transposed else ""}
      : ({first}, {second}) -> {y[0]} {region}{map_op}
  return {", ".join(values)} : {", ".join(results)}
}}"""
