"""A convolution with an epilogue, as a module of the conv dialect."""

from collections.abc import Sequence

from .._dlpack import Layout
from .._problems import OPERANDS, Direction, Operand
from ._window import Window

_ELEMENTS = {"float32": "f32", "float16": "f16", "bfloat16": "bf16"}


def _type_of(layout: Layout) -> str:
    shape = "".join(f"{extent}x" for extent in layout.shape)
    storage = f"#conv.storage<strides {list(layout.strides)} align {layout.alignment}>"
    return f"tensor<{shape}{_ELEMENTS[layout.dtype]}, {storage}>"


def _stretched(operand: Layout, dims: Sequence[int | None], result: Layout) -> Layout:
    strides = dict(zip(dims, operand.strides, strict=True))
    broadcast = tuple(strides.get(dim, 0) for dim in range(len(result.shape)))
    return operand._replace(shape=result.shape, strides=broadcast)


def module_of(
    direction: int,
    window: Window,
    epilogue: str,
    operand_dims: Sequence[Sequence[int | None]],
    layouts: Sequence[Layout],
) -> str:
    first, second, result = (_type_of(layouts[i]) for i in (0, 1, -1))
    extras = [
        _type_of(_stretched(operand, dims, layouts[-1]))
        for operand, dims in zip(layouts[2:-1], operand_dims, strict=True)
    ]
    spatial = "dhw"[-len(window.stride) :]
    letters = [("kc" if it == Operand.W else "nc") + spatial for it in OPERANDS[direction]]
    pads = [list(pair) for pair in zip(window.pad_low, window.pad_high, strict=True)]
    mode = f"transposed output_padding {list(window.output_padding)}"
    arguments = "".join(f", %t{i}: {extra}" for i, extra in enumerate(extras))
    operands = "".join(f", %e{i} = %t{i} : {it} as {letters[2]}" for i, it in enumerate(extras))
    return f"""
func.func @fused(%a: {first}, %b: {second}{arguments}) -> {result} {{
  %result = conv.{Direction(direction).name.lower()} %a, %b layouts [{", ".join(letters)}]
      strides {list(window.stride)} dilations {list(window.dilation)} padding {pads}
      groups {window.groups} {mode if window.transposed else ""}
      : ({first}, {second}) -> {result} epilogue(%sum: f32{operands}) {{
{epilogue}
  }}
  return %result : {result}
}}"""
